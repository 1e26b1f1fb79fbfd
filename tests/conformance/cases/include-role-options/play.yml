- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d | default('-'), v | default('-'), imported | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - include_role: {name: r}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d | default('-'), v | default('-'), role_names] | to_json(sort_keys=true) | quote ~ log) }}
    - include_role: {name: r, tasks_from: other, vars_from: other.yml, defaults_from: other, handlers_from: other}
    - meta: flush_handlers
    - include_role: {name: r, public: true}
      vars: {given: 1}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d | default('-'), v | default('-'), given | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - include_role: {name: once, allow_duplicates: false}
    - include_role: {name: once, allow_duplicates: false}
    - include_role: {name: once}
    - include_role: name={{ item }}
      loop: [once, r]
    - include_role: {name: r}
      vars: {v: given, d: given}
    - import_role: {name: r}
      vars: {v: given, d: given}
    - import_role: {name: once}
    - import_role: {name: once, allow_duplicates: false}
    - include_role: {name: once, apply: {when: false}}
    - include_role: {name: empty}
