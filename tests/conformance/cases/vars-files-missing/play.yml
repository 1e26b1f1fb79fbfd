- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo first play' ~ log) }}
- hosts: all
  gather_facts: false
  vars_files: [missing.yml]
  tasks:
    - debug: msg={{ lookup('pipe', 'echo second play' ~ log) }}
