- hosts: all
  gather_facts: false
  force_handlers: true
  tasks:
    - shell: echo "task" {{ log }}
      notify: [a, b]
    - fail: {msg: stop}
      when: inventory_hostname == 'n1'
    - debug: msg={{ lookup('pipe', 'echo goes on' ~ log) }}
  post_tasks:
    - shell: echo "post" {{ log }}
      notify: b
  handlers:
    - name: a
      fail: {msg: handler}
      when: inventory_hostname == 'n2'
    - name: b
      debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['b', ansible_play_hosts | join(',')] | join(' ') | quote ~ log) }}
- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo next play' ~ log) }}
