- hosts: all
  gather_facts: false
  vars: {fallback: var, both: play}
  vars_prompt: [{name: a, default: x}, {name: given, default: y}, {name: none_given}, {name: t, default: "{{ fallback }}"}, {name: n, default: 5, private: false}, {name: both, default: prompt}]
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a, given, none_given, t, n, both] | to_json(sort_keys=true) | quote ~ log) }}
- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a is defined] | to_json(sort_keys=true) | quote ~ log) }}
