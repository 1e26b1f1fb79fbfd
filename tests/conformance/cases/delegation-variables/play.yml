- hosts: n1
  gather_facts: false
  tasks:
    - shell: >-
        printf '%s\n' {{ [inventory_hostname, own, ansible_host, ansible_connection] | to_json(sort_keys=true) | quote }} {{ log }}
      delegate_to: n2
    - set_fact: {a: 1}
      delegate_to: n2
    - set_fact: {b: "{{ item }}"}
      delegate_to: "{{ item }}"
      delegate_facts: true
      loop: [n2, localhost]
    - set_fact: {c: 1}
      delegate_facts: true
    - setup: {gather_subset: ['!all', '!min', env]}
      delegate_to: n2
      delegate_facts: true
      register: r
    - include_vars: v.yml
      delegate_to: n2
      delegate_facts: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a, b | default('-'), c | default('-'), hostvars.n2.a | default('-'), hostvars.n2.b, hostvars.localhost.b, ansible_env is defined, hostvars.n2.ansible_env.TZ, r is defined, hostvars.n2.r is defined, iv is defined, hostvars.n2.iv is defined] | to_json(sort_keys=true) | quote ~ log) }}
    - local_action: shell echo local {{ log }}
    - local_action: {module: debug, msg: hi}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "omitted" {{ log }}
      delegate_to: "{{ omit }}"
    - shell: echo "empty" {{ log }}
      delegate_to: ""
      ignore_errors: true
    - shell: echo "by address" {{ log }}
      delegate_to: 127.0.0.1
    - shell: echo "stranger" {{ log }}
      delegate_to: stranger
      connection: local
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [groups.all] | to_json(sort_keys=true) | quote ~ log) }}
    - block:
        - include_tasks: t.yml
      delegate_to: n2
      delegate_facts: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars.n2.t | default('-'), t | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
