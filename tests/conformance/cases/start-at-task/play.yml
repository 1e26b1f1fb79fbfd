- hosts: all
  gather_facts: true
  gather_subset: ['!all', '!min']
  tasks:
    - debug: msg={{ lookup('pipe', 'echo earlier play' ~ log) }}
- hosts: all
  gather_facts: true
  gather_subset: ['!all', '!min']
  pre_tasks:
    - debug: msg={{ lookup('pipe', 'echo pre' ~ log) }}
      tags: always
  roles: [r]
  tasks:
    - shell: echo "task" {{ log }}
      notify: h
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo later play' ~ log) }}
