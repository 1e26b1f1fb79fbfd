# Every key of each registered result. Values that depend on the machine are left out.
- hosts: all
  gather_facts: false
  tasks:
    - import_tasks: tasks.yml
      vars: {round: plain}
