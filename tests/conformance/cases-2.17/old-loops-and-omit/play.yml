- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {n: 2, d: {a: "{{ omit }}", b: 1}, partial: [1, "{{ nope }}"]}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item] | to_json(sort_keys=true) | quote ~ log) }}
      loop: "[{{ n }}, 3]"
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item] | to_json(sort_keys=true) | quote ~ log) }}
      loop: ["{{ n }}", "{{ n + 1 }}", "{{ [n] }}"]
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item] | to_json(sort_keys=true) | quote ~ log) }}
      loop: "{{ range(n) }}"
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item] | to_json(sort_keys=true) | quote ~ log) }}
      with_items: "{{ [1, 2] | map('string') }}"
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item] | to_json(sort_keys=true) | quote ~ log) }}
      with_sequence: end={{ n }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item] | to_json(sort_keys=true) | quote ~ log) }}
      loop: "{{ partial }}"
      when: false
    - debug: {msg: "{{ d }}"}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.msg, d | length, d.a == omit] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
      loop: []
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
      loop: [1]
      when: false
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: var=nope
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.nope.startswith('VARIABLE IS NOT DEFINED!')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ nope }}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed, 'nope' in r.msg] | to_json(sort_keys=true) | quote ~ log) }}
