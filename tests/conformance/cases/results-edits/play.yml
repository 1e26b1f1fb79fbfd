# Every key of each registered result, without and with a diff. Values that depend on the machine are left out.
- hosts: all
  gather_facts: false
  tasks:
    - import_tasks: tasks.yml
      vars: {round: plain}
    - import_tasks: tasks.yml
      vars: {round: diff}
      diff: true
