- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {mod: debug, given: {msg: mapping}, line: "msg=text"}
  tasks:
    - action: debug msg=a
      register: a
    - action: {module: debug, msg: b}
      register: b
    - action: {module: debug msg=c}
      register: c
    - action: {module: debug, args: {msg: d}}
      register: d
    - action: "{{ mod }} msg=e"
      register: e
    - action: "{{ mod }}"
      args: {msg: f}
      register: f
    - debug:
      args: "{{ given }}"
      register: g
    - debug: "{{ given }}"
      register: h
    - debug: msg=inline
      args: {msg: args}
      register: i
    - ansible.legacy.debug: msg='a "b" \'c\' x=y'
      register: j
    - debug: msg="tab\there {{ 'a b' }}"
      register: k
    - debug: msg={{ 1 + 1 }}
      register: l
    - debug: msg=
      register: m
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item.msg] | to_json(sort_keys=true) | quote ~ log) }}
      loop: "{{ [a, b, c, d, e, f, g, h, i, j, k, l, m] }}"
    - debug: "{{ line }}"
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
