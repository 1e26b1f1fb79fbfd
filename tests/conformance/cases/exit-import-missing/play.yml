- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
    - import_tasks: missing.yml
