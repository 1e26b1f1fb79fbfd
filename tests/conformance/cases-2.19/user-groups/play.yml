- hosts: all
  gather_facts: false
  check_mode: true
  tasks:
    - user: {name: root, append: true}
      register: root
    - assert: {that: "'groups' not in root"}
