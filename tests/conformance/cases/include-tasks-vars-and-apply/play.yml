- hosts: all
  gather_facts: false
  vars: {v: play}
  tasks:
    - set_fact: f=fact
    - include_tasks: show.yml
      vars: {v: include, f: include}
    - import_tasks: show.yml
      vars: {v: import, f: import}
    - include_tasks: {file: show.yml, apply: {vars: {v: apply, f: apply}}}
    - include_tasks: {file: breaks.yml, apply: {ignore_errors: true}}
    - include_tasks: {file: show.yml, apply: {when: inventory_hostname == 'n1'}}
    - block:
        - include_tasks: show.yml
      vars: {v: block, f: block}
    - include_tasks: "{{ inventory_hostname }}.yml"
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - include_tasks: show.yml
      when: false
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | dictsort | rejectattr(0, 'in', noise) | list)] | to_json(sort_keys=true) | quote ~ log) }}
    - include_tasks: empty.yml
    - include_tasks: show.yml
      run_once: true
    - include_tasks: file=show.yml
    - block:
        - include_tasks: breaks.yml
          ignore_errors: true
      rescue:
        - debug: msg={{ lookup('pipe', 'echo ignore_errors stays with the include' ~ log) }}
    - include_tasks: missing.yml
      ignore_errors: true
    - debug: msg={{ lookup('pipe', 'echo end' ~ log) }}
