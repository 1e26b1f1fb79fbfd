- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: invalid.yml
      when: inventory_hostname == 'n1'
    - debug: msg={{ lookup('pipe', 'echo after' ~ log) }}
