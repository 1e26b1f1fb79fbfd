- hosts: all
  gather_facts: false
  roles:
    - a
    - a
    - {role: a, p: 1}
    - {role: a, p: 1}
    - {role: a, vars: {p: 2}}
    - {role: a, tags: t}
    - {role: a, when: true}
    - {role: a, become: false}
    - {role: b, when: inventory_hostname == 'n1'}
    - c
    - twice
    - twice
    - roles/a
  tasks:
    - include_role: {name: c}
    - include_role: {name: c}
    - import_role: {name: b}
- hosts: all
  gather_facts: false
  roles: [c, a]
