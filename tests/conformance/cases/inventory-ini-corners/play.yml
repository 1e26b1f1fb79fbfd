- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [groups, group_names, a | default('-'), b | default('-'), c | default('-'), ansible_port | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
