- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [groups, v, w, group_names, inventory_file | basename, inventory_dir | basename] | to_json(sort_keys=true) | quote ~ log) }}
