- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - debug: msg={{ item }}
      loop: [1, 2]
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item }}
      loop: [1, 2]
      when: item == 1
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item }}
      loop: [1]
      when: false
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item }}
      loop: []
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - fail: msg={{ item }}
      loop: [a, b]
      when: item == 'a'
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | reject('in', noise) | sort), r.msg, r.skipped, (r.results[0] | dictsort | rejectattr(0, 'in', noise) | list)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item }}
      loop: "{{ nope }}"
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item }}
      loop: "{{ nope }}"
      when: nope is defined
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item }}
      loop: "{{ nope }}"
      when: item > 1
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item }}
      loop: text
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item.a }}
      loop: [{b: 1}, {a: 2}]
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r.results[0] | reject('in', noise) | sort), r.results[1]] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ r.msg | default('none') if item > 1 else 'x' }}{{ item }}
      loop: [1, 2]
      register: r
      changed_when: item == 2
      failed_when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ item }}
      loop: [1, "{{ omit }}", null, [2]]
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.results | map(attribute='item')] | to_json(sort_keys=true) | quote ~ log) }}
