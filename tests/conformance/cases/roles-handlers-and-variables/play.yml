- hosts: all
  gather_facts: false
  roles:
    - {role: r, p: one}
    - {role: r, p: two, when: inventory_hostname == 'n1'}
  tasks:
    - meta: flush_handlers
    - include_role: {name: s}
      vars: {p: "{{ item }}"}
      loop: [a, b]
    - meta: flush_handlers
    - import_role: {name: t}
      when: inventory_hostname == 'n2'
      vars: {p: imported}
    - shell: echo "notify" {{ log }}
      notify: t
