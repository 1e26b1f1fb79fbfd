- hosts: all
  gather_facts: false
  tasks:
    - import_tasks: probes.yml
    - include_role: {name: r}
