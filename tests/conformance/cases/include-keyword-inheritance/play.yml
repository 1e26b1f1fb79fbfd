- hosts: all
  gather_facts: false
  vars: {which: t}
  tasks:
    - block:
        - include_tasks: t.yml
      when: go is not defined
    - import_tasks: "{{ which }}.yml"
      notify: h
      changed_when: true
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r is defined] | to_json(sort_keys=true) | quote ~ log) }}
    - import_tasks: breaks.yml
      ignore_errors: true
    - import_tasks: breaks.yml
      failed_when: false
      ignore_errors: true
    - import_tasks: nested.yml
      when: again is not defined
    - include_tasks: {file: nested.yml, apply: {ignore_errors: true, vars: {v: 1}}}
    - include_tasks: t.yml
      no_log: true
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
