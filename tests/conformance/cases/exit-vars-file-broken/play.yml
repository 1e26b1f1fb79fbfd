- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
- hosts: all
  gather_facts: false
  vars_files: [broken.yml]
  tasks:
    - debug: msg={{ lookup('pipe', 'echo second' ~ log) }}
