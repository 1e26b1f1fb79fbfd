- hosts: all
  gather_facts: false
  tasks:
    - command: sleep 3
      ignore_errors: true
    - fail: {msg: stop}
      when: inventory_hostname == 'n1'
    - debug: msg={{ lookup('pipe', 'echo not reached' ~ log) }}
