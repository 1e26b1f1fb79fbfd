- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a, b, c, d, e, f, g] | to_json(sort_keys=true) | quote ~ log) }}
