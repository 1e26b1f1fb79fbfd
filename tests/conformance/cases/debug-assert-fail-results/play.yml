- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {d: {a: [1]}, name_of: d, checks: [d.a, 1 > 2]}
  tasks:
    - debug:
      register: a
    - debug: var=d.a[0]
      register: b
    - debug: {var: "{{ name_of }}"}
      register: c
    - debug: {msg: [1, "{{ d }}"]}
      register: e
    - debug: {msg: x, verbosity: 1}
      register: f
    - debug: var=nope
      register: g
    - debug: {msg: x, var: d}
      register: h
    - debug: {msg: null}
      register: i
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a, b, c, e, f, (g | reject('in', noise) | sort), g.failed, h.failed, i] | to_json(sort_keys=true) | quote ~ log) }}
    - assert: {that: [true, 1 < 2]}
      register: a
    - assert: {that: [true, 1 > 2], fail_msg: [a, b]}
      register: b
    - assert: {that: d is mapping, success_msg: good, quiet: true}
      register: c
    - assert: {that: false, msg: bad}
      register: e
    - assert: {that: nope}
      register: f
    - assert: that="1 == 1"
      register: g
    - assert: {that: true, fail_msg: "{{ nope }}"}
      register: h
    - assert: {that: "{{ 1 < 2 }}"}
      register: i
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a, (b | dictsort | rejectattr(0, 'in', noise) | list), c, (e | dictsort | rejectattr(0, 'in', noise) | list), f.failed, g.failed, h.failed, i.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - fail:
      register: a
    - fail: {msg: {a: 1}}
      register: b
    - fail:
      failed_when: false
      register: c
    - debug:
      failed_when: [true, false]
      changed_when: [true, true]
      register: e
    - debug:
      failed_when: nope
      register: f
    - debug:
      changed_when: nope
      register: g
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(a | dictsort | rejectattr(0, 'in', noise) | list), (b | dictsort | rejectattr(0, 'in', noise) | list), (c | dictsort | rejectattr(0, 'in', noise) | list), (e | dictsort | rejectattr(0, 'in', noise) | list), (f | reject('in', noise) | sort), (g | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
