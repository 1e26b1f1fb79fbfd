- hosts: all
  gather_facts: false
  tasks:
    - add_host: {name: "a:2222", groups: "g1, g2", v: "{{ inventory_hostname }}", n: 1}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
      run_once: true
    - add_host: {hostname: "{{ item }}", group: [g1]}
      loop: [b, n2]
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.results | map(attribute='changed'), r.changed] | to_json(sort_keys=true) | quote ~ log) }}
      run_once: true
    - add_host: name=n1 extra=1
    - add_host: name=skipped
      when: inventory_hostname == 'n2'
    - add_host: name=quiet
      changed_when: false
    - group_by: {key: "by {{ inventory_hostname }}", parents: [p]}
      throttle: 1
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - group_by: key=g1
      throttle: 1
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r, groups, group_names, hostvars.a.v, hostvars.a.n, hostvars.a.ansible_ssh_port | default('-'), hostvars.a.ansible_port | default('-'), extra | default('-'), gv, hostvars.b.inventory_dir | default('-'), ansible_play_hosts] | to_json(sort_keys=true) | quote ~ log) }}
    - set_stats: {data: {n: 1}}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - pause: {prompt: Go on}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.user_input, (r | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
      run_once: true
- hosts: g2:p
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [group_names] | to_json(sort_keys=true) | quote ~ log) }}
