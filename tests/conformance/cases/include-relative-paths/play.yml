- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: sub/a.yml
    - import_tasks: sub/a.yml
    - include_role: {name: r}
    - import_role: {name: r, tasks_from: deep/x.yml}
