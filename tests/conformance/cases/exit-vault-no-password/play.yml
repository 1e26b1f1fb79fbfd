- hosts: all
  gather_facts: false
  tasks:
    - include_vars: sealed.yml
      ignore_errors: true
    - debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
- hosts: all
  gather_facts: false
  vars_files: [sealed.yml]
  tasks:
    - debug: msg={{ lookup('pipe', 'echo second' ~ log) }}
