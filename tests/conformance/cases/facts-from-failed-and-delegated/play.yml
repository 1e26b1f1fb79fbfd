- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {seen: "{{ hostvars.n1.seen | default('none') }}-{{ inventory_hostname }}"}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [seen] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg=x
      register: r
    - debug: msg=y
      register: r
      when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r is skipped] | to_json(sort_keys=true) | quote ~ log) }}
    - block:
        - fail:
          register: f
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', show ~ [f is failed] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {a: 1}
      register: s
      changed_when: a == 1
      failed_when: s.ansible_facts.a != 1
    - set_fact: {shared: "{{ item }}"}
      loop: "{{ ansible_play_hosts }}"
      delegate_to: localhost
      delegate_facts: true
      run_once: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars.localhost.shared, shared | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {own: "{{ own | default([]) + [item] }}"}
      loop: [1, 2]
      delegate_to: localhost
      delegate_facts: true
      run_once: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars.localhost.own] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ ansible_host }}
      delegate_to: localhost
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.msg] | to_json(sort_keys=true) | quote ~ log) }}
