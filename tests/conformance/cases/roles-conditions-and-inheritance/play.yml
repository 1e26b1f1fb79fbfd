- hosts: all
  gather_facts: false
  roles:
    - {role: outer, when: inventory_hostname == 'n1', ignore_errors: true}
    - {role: outer2}
  tasks:
    - include_role: {name: sets}
      when: flag is not defined
    - import_role: {name: sets2}
      when: flag2 is not defined
    - include_role: {name: "{{ inventory_hostname }}"}
    - include_role: {name: recursive}
      vars: {depth: 2}
