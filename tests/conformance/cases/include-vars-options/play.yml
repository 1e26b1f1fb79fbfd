- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {base: 1, m: {play: 1}}
  tasks:
    - include_vars: a.yml
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | reject('in', noise) | sort), lazy, r.ansible_facts.m, r.ansible_included_var_files | map('basename')] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: base=2
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lazy, hostvars.n1.lazy] | to_json(sort_keys=true) | quote ~ log) }}
    - include_vars: {file: b.json, hash_behaviour: merge}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [m] | to_json(sort_keys=true) | quote ~ log) }}
    - include_vars: {file: a.yml, name: named}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [named] | to_json(sort_keys=true) | quote ~ log) }}
    - include_vars: {dir: d, name: x, ignore_unknown_extensions: true}
    - include_vars: {dir: d, name: y, depth: 1, files_matching: '^1'}
    - include_vars: {dir: d, name: z, ignore_files: ['3.yml', 'txt']}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [x, y, z | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - include_vars: {dir: d}
    - include_vars: {dir: none}
    - include_vars: empty.yml
    - include_vars: list.yml
    - include_vars: d/note.txt
    - include_vars: "{{ item }}"
      with_first_found: [none.yml, a.yml]
    - set_fact: order=fact
    - include_vars: d/1.yml
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [order] | to_json(sort_keys=true) | quote ~ log) }}
    - include_vars: none.yml
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
