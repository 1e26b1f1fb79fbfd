- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - shell: echo "task" {{ log }}
      notify: [a, b]
  handlers:
    - name: a
      fail: {msg: a}
      when: inventory_hostname == 'n1'
    - name: b
      debug: msg={{ lookup('pipe', 'echo b' ~ log) }}
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo next play' ~ log) }}
