- hosts: all
  gather_facts: false
  roles: [top]
  tasks:
    - import_role: {name: top, tasks_from: sub/t}
