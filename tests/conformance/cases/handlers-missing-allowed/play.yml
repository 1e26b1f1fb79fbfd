- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "changed" {{ log }}
      notify: [nope, h]
    - fail: {msg: stop}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
