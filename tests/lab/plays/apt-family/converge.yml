- hosts: all
  gather_facts: false
  tasks:
    - apt: {name: hw-app}
