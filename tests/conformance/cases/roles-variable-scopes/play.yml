- hosts: all
  gather_facts: false
  vars: {pv: play, pd: play}
  pre_tasks:
    - set_fact: {fact: fact}
    - import_tasks: show.yml
  roles:
    - {role: a, param: a, fact: param}
    - {role: b, vars: {entry: b, fact: entry, v: entry}}
  tasks:
    - import_tasks: show.yml
    - include_role: {name: outer}
      vars: {param: include}
    - import_tasks: show.yml
