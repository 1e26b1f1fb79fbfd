- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "unchanged" {{ log }}
      notify: nope
      changed_when: false
    - shell: echo "changed" {{ log }}
      notify: nope
      ignore_errors: true
    - debug: msg={{ lookup('pipe', 'echo not reached' ~ log) }}
