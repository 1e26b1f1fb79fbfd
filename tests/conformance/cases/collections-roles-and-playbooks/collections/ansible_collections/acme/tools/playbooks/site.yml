- hosts: all
  gather_facts: false
  roles: [db]
