- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo first play' ~ log) }}
- hosts: all
  gather_facts: false
  roles: [missing]
