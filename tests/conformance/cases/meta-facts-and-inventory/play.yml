- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {kept: 1}
    - set_fact: {cached: 1, cacheable: true}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_facts] | to_json(sort_keys=true) | quote ~ log) }}
    - meta: clear_facts
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_facts, kept, cached] | to_json(sort_keys=true) | quote ~ log) }}
    - meta: noop
    - meta: reset_connection
    - add_host: {name: added, groups: g, v: 1}
    - group_by: key=made
    - shell: echo late >> {{ inventory_file }}
      run_once: true
    - meta: refresh_inventory
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [groups, kept] | to_json(sort_keys=true) | quote ~ log) }}
    - meta: end_play
      when: false
    - meta: end_host
      when: false
    - include_role: {name: r}
    - debug: msg={{ lookup('pipe', 'echo after role' ~ log) }}
    - meta: end_play
      when: inventory_hostname == 'n2'
    - debug: msg={{ lookup('pipe', 'echo first host decides' ~ log) }}
