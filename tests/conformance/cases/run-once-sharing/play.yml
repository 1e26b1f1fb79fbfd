- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "once" {{ log }}
      run_once: true
      register: r
      notify: h
    - set_fact: who={{ inventory_hostname }}
      run_once: true
    - shell: echo "skipped" {{ log }}
      run_once: true
      when: inventory_hostname == 'n2'
      register: s
    - include_vars: v.yml
      run_once: true
    - set_fact: d=1
      run_once: true
      delegate_to: n3
      delegate_facts: true
    - fail: {msg: ignored}
      run_once: true
      ignore_errors: true
      register: f
    - group_by: key=once
      run_once: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.changed, who, s.skipped, iv, d | default('-'), f.failed, group_names] | to_json(sort_keys=true) | quote ~ log) }}
    - include_tasks: t.yml
      run_once: true
    - import_tasks: t.yml
      run_once: true
    - block:
        - include_tasks: t.yml
      run_once: true
    - debug: msg={{ lookup('pipe', 'echo templated' ~ log) }}
      run_once: "{{ 1 > 2 }}"
    - add_host: name=new{{ inventory_hostname }}
      register: a
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a is defined, groups.all] | to_json(sort_keys=true) | quote ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
- hosts: nodes
  gather_facts: false
  serial: 2
  tasks:
    - set_fact: batch={{ inventory_hostname }}
      run_once: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [batch, hostvars.n3.batch | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
