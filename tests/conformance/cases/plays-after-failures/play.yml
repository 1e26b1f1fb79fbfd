- hosts: nope
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo no hosts' ~ log) }}
- hosts: n1,n2
  gather_facts: false
  tasks:
    - fail: {msg: stop}
      when: inventory_hostname == 'n1'
- hosts: n1
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo only failed hosts' ~ log) }}
- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ [ansible_play_hosts | join(','), ansible_play_batch | join(',')] | join(' ') | quote ~ log) }}
- hosts: n2
  gather_facts: false
  tasks:
    - fail: {msg: stop}
- hosts: n3
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo after a play that all failed' ~ log) }}
