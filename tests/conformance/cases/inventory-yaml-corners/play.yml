- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [groups, group_names, v | default('-'), ansible_port | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
      run_once: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [v | default('-'), ansible_port | default('-'), group_names] | to_json(sort_keys=true) | quote ~ log) }}
