- hosts: all
  gather_facts: false
  roles: [a, nested/n]
  tasks:
    - import_tasks: show.yml
    - include_role: {name: dep}
    - import_role: {name: i}
