- hosts: all
  gather_facts: false
  connection: local
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [groups, v, w | default('-'), ansible_port | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
