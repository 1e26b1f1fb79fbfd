- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - fail: {msg: stop}
      when: inventory_hostname == 'n2'
    - debug: msg={{ lookup('pipe', 'echo ran' ~ log) }}
- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo next play' ~ log) }}
