- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d.good, d | length, l[0], l | first, d.keys() | list, broken | default('-'), broken is defined, d.bad | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [self_ref | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [counter != counter, chain, typed + 1, text, multi, tagged, tagged ~ '!', nested_tagged] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [outer] | to_json(sort_keys=true) | quote ~ log) }}
      vars: {inner: task}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [outer] | to_json(sort_keys=true) | quote ~ log) }}
      loop: [loop]
      loop_control: {loop_var: inner}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [same] | to_json(sort_keys=true) | quote ~ log) }}
      vars: {same: "{{ same }}"}
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ [item] | join(' ') | quote ~ log) }}
      loop: "{{ l }}"
    - debug:
      when: [d.good == 1, flag, not (text is number)]
    - debug:
      when: condition
    - debug:
      when: "{{ flag }}"
    - debug:
      when: []
    - debug:
      when: null
  ignore_errors: true
  vars:
    d: {good: 1, bad: "{{ nope }}"}
    l: [1, "{{ nope }}"]
    broken: "{{ nope }}"
    self_ref: "{{ self_ref }}"
    counter: "{{ lookup('pipe', 'echo $$') }}"
    chain: "{{ typed }}"
    typed: "{{ 1 + 1 }}"
    text: "{{ 1 }}{{ 2 }}"
    multi: |
      {% for i in [1, 2] %}
      - {{ i }}
      {% endfor %}
    tagged: !unsafe "{{ nope }}"
    nested_tagged: !unsafe {a: ["{{ nope }}"]}
    outer: "<{{ inner }}>"
    same: play
    flag: "{{ typed > 1 }}"
    condition: "{{ flag and true }}"
