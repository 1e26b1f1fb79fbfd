- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {l: [a, [b, [c]]], users: [{n: a, k: [1, 2]}, {n: b}], d: {x: 1, y: 2}}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['items', item] | join(' ') | quote ~ log) }}
      with_items: "{{ l }}"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['scalar', item] | join(' ') | quote ~ log) }}
      with_items: one
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['list', item] | join(' ') | quote ~ log) }}
      with_list: "{{ l }}"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['indexed', item] | join(' ') | quote ~ log) }}
      with_indexed_items: "{{ l }}"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['together', item] | join(' ') | quote ~ log) }}
      with_together: [[1, 2], [a]]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['nested', item] | join(' ') | quote ~ log) }}
      with_nested: [[1, 2], "{{ ['a'] }}"]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['dict', item] | join(' ') | quote ~ log) }}
      with_dict: "{{ d }}"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['dicts', item.key] | join(' ') | quote ~ log) }}
      with_dict: ["{{ d }}", {z: 1}]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['sub', item.0.n, item.1] | join(' ') | quote ~ log) }}
      with_subelements: ["{{ users }}", k, {skip_missing: true}]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['sequence', item] | join(' ') | quote ~ log) }}
      with_sequence: start=2 end=6 stride=2 format=n%02d
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['count', item] | join(' ') | quote ~ log) }}
      with_sequence: count=0
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['short', item] | join(' ') | quote ~ log) }}
      with_sequence: 3-4
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['random', item] | join(' ') | quote ~ log) }}
      with_random_choice: [a, a]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['lines', item] | join(' ') | quote ~ log) }}
      with_lines: printf 'a\nb\n'
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['file', item] | join(' ') | quote ~ log) }}
      with_file: [a.txt]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['glob', item | basename] | join(' ') | quote ~ log) }}
      with_fileglob: "*.txt"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['hosts', item] | join(' ') | quote ~ log) }}
      with_inventory_hostnames: all
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['env', item] | join(' ') | quote ~ log) }}
      with_env: [TZ]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['vars', item] | join(' ') | quote ~ log) }}
      with_vars: [d]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['full name', item] | join(' ') | quote ~ log) }}
      with_ansible.builtin.items: [1]
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['mapping', item] | join(' ') | quote ~ log) }}
      with_items: "{{ d }}"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['keys', item] | join(' ') | quote ~ log) }}
      loop: "{{ d.keys() }}"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['pairs', item] | join(' ') | quote ~ log) }}
      loop: "{{ d.items() }}"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['null', item] | join(' ') | quote ~ log) }}
      with_items: "{{ none }}"
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['empty', item] | join(' ') | quote ~ log) }}
      with_items: ""
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['until', item] | join(' ') | quote ~ log) }}
      loop: [1, 2, 3]
      loop_control: {break_when: [item > 1], pause: 0.01, label: x}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_loop] | to_json(sort_keys=true) | quote ~ log) }}
      loop: [1, 2]
      loop_control: {extended: true, extended_allitems: false}
