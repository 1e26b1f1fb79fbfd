- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [v | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
