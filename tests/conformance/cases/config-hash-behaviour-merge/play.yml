- hosts: all
  gather_facts: false
  vars: {d: {play: 1, n: {b: 2}, l: [2]}}
  roles: [r]
  tasks:
    - set_fact: {d: {fact: 1}, f: {a: 1}}
    - set_fact: {f: {b: 1}}
    - include_vars: v.yml
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d, f, hostvars.n1.d] | to_json(sort_keys=true) | quote ~ log) }}
      vars: {d: {task: 1}}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [t] | to_json(sort_keys=true) | quote ~ log) }}
      vars: {t: "{{ {'x': 1} }}"}
