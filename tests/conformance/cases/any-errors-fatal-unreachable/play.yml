- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - shell: echo "first" {{ log }}
    - shell: echo "second" {{ log }}
