- hosts: all
  gather_facts: false
  vars_files: [dev.yml]
  tasks:
    - include_vars: prod.yml
    - include_tasks: tasks.yml
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [dev, prod, group, lookup('file', 'secret'), lookup('unvault', 'files/secret'), lookup('template', 't.j2')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ ['x' | vault('pw') | unvault('pw'), dev is vault_encrypted, 'files/secret' is vaulted_file] | to_json(sort_keys=true) | quote ~ log) }}
    - copy: src=secret dest={{ out }}/plain
    - copy: src=secret dest={{ out }}/sealed decrypt=no
    - template: src=t.j2 dest={{ out }}/template
    - include_vars: other.yml
      ignore_errors: true
