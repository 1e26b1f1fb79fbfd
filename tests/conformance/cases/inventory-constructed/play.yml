- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [group_names, double, missing | default('-'), groups | sort] | to_json(sort_keys=true) | quote ~ log) }}
