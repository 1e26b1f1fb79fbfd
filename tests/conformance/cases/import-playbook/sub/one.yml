- hosts: all
  gather_facts: false
  vars: {v: play}
  vars_files: [f.yml]
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [v, g, f, playbook_dir | basename] | to_json(sort_keys=true) | quote ~ log) }}
- import_playbook: two.yml
