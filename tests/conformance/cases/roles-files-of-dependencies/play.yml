- hosts: all
  gather_facts: false
  roles: [top]
