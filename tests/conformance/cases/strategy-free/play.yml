- hosts: all
  gather_facts: false
  strategy: free
  tasks:
    - shell: echo "first" {{ log }}
      notify: h
    - include_tasks: t.yml
      loop: [1, 2]
    - block:
        - fail: {msg: stop}
          when: inventory_hostname != 'n3'
      rescue:
        - fail: {msg: again}
          when: inventory_hostname == 'n2'
      always:
        - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
    - meta: flush_handlers
    - debug: msg={{ lookup('pipe', 'echo not once' ~ log) }}
      run_once: true
    - include_role: {name: r}
    - meta: end_host
      when: inventory_hostname == 'n1'
    - debug: msg={{ lookup('pipe', 'echo last' ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
