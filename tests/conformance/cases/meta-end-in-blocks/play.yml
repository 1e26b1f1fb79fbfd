- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "task" {{ log }}
      notify: h
    - block:
        - fail: {msg: stop}
          when: inventory_hostname != 'n3'
      rescue:
        - meta: end_host
          when: inventory_hostname == 'n1'
      always:
        - debug:
            msg: >-
              {{ lookup('pipe', 'echo ' ~ ['always', ansible_play_hosts | join(',')] | join(' ') | quote ~ log) }}
    - block:
        - meta: end_play
      always:
        - debug: msg={{ lookup('pipe', 'echo always after end_play' ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - debug: msg={{ lookup('pipe', 'echo second play' ~ log) }}
    - meta: end_play
- hosts: all
  gather_facts: false
  tasks:
    - block:
        - fail: {msg: doomed}
          when: inventory_hostname == 'n1'
      always:
        - meta: end_host
- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo last play' ~ log) }}
