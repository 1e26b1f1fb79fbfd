- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {m: {x: 1}, lazy: "{{ base }}!", base: 1}
  tasks:
    - set_fact: a=1 b=yes c="x y" d={{ m }} e=[1]
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a, b, c, d, e, r] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {f: "yes", g: "{{ 'true' }}", h: null, i: "{{ omit }}", frozen: "{{ lazy }}", base: 2}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [f, g, h, i is defined, frozen, lazy] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {"bad-name": 1}
    - set_fact:
    - set_fact: {j: 1, k: "{{ j }}"}
    - set_fact: {ansible_thing: 1, plain: 2, cacheable: true}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_facts, ansible_thing, cacheable is defined] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {ansible_facts: {own: 1}}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_facts] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {inventory_hostname_short: other, out: elsewhere, group_names: [x]}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [inventory_hostname_short, group_names] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg=r
      register: a
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a.msg] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: a=again
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a] | to_json(sort_keys=true) | quote ~ log) }}
      vars: {a: task}
