- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {n: 5, l: [1], t: "true"}
  tasks:
    - set_fact: {a: "{{ n }}", b: "{{ n + 1 }}", c: "yes", d: "{{ t }}", e: "[{{ n }}]", f: "{{ l | to_json }}", g: "{{ none }}", h: "{'k': {{ n }}}", i: "{{ n | int }}", j: "{{ 1.5 }}", k: {x: "{{ n + 1 }}", y: "no"}}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a, b, c, d, e, f, g, h, i, j, k] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: a=1 b=False c=[1] d={{ l }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a, b, c, d] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact:
        built: >-
          [{% for i in [1, 2] %}{"n": {{ i }}}{{ '' if loop.last else ',' }}{% endfor %}]
        spaced: " [1]"
        flag: "{% if n > 1 %}true{% else %}false{% endif %}"
        json: '{"a": true, "b": {{ n }}}'
        mutated: "{% set m = {} %}{{ m.__setitem__('a', 1) }}{{ m }}"
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [built, spaced, flag, json, mutated] | to_json(sort_keys=true) | quote ~ log) }}
    - copy: {content: "{{ l | to_json }}", dest: "{{ out }}/json"}
    - copy: {content: "{'a': {{ n }}}", dest: "{{ out }}/literal"}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('template', 'data.j2'), lookup('template', 'data.j2', convert_data=false)] | to_json(sort_keys=true) | quote ~ log) }}
