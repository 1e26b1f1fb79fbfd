- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "task" {{ log }}
      notify: [include, imported, loop, once, conditional, noop]
    - shell: echo "n2 only" {{ log }}
      when: inventory_hostname == 'n2'
      notify: once late
    - meta: flush_handlers
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.results | length, o.changed] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "again" {{ log }}
      notify: [inside]
  handlers:
    - name: include
      include_tasks: inc.yml
    - name: import
      import_tasks: imp.yml
    - name: loop
      shell: echo "loop {{ item }}" {{ log }}
      loop: [1, 2]
      register: r
    - name: once
      shell: echo "once" {{ log }}
      run_once: true
      register: o
    - name: once late
      debug: msg={{ lookup('pipe', 'echo once late' ~ log) }}
      run_once: true
    - name: conditional
      debug: msg={{ lookup('pipe', 'echo conditional' ~ log) }}
      when: inventory_hostname == 'n1'
    - name: noop
      meta: noop
    - name: later
      debug: msg={{ lookup('pipe', 'echo later' ~ log) }}
    - name: inside
      debug: msg={{ lookup('pipe', 'echo outside' ~ log) }}
