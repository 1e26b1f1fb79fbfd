- hosts: all
  gather_facts: false
  roles:
    - {role: outer, a: param, vars: {b: entry}}
  tasks:
    - include_vars: v.yml
    - import_role: {name: outer}
      vars: {a: import, b: import, c: import, e: import}
    - include_role: {name: outer}
      vars: {a: include}
    - block:
        - include_role: {name: inner}
        - import_role: {name: inner}
      vars: {a: block, d: block, e: block}
    - import_tasks: show.yml
