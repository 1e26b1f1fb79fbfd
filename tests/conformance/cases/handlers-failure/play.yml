- hosts: all
  gather_facts: false
  pre_tasks:
    - shell: echo "pre" {{ log }}
      notify: [a, b]
  tasks:
    - block:
        - shell: echo "task" {{ log }}
          notify: [c, b]
        - meta: flush_handlers
        - debug: msg={{ lookup('pipe', 'echo after flush' ~ log) }}
      rescue:
        - debug: msg={{ lookup('pipe', 'echo rescued' ~ log) }}
      always:
        - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo end' ~ log) }}
  handlers:
    - name: a
      fail: {msg: a}
      when: inventory_hostname == 'n1'
    - name: c
      fail: {msg: c}
      when: inventory_hostname == 'n2'
    - name: b
      debug: msg={{ lookup('pipe', 'echo b' ~ log) }}
