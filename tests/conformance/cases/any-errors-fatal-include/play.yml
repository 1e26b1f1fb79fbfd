- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - include_tasks: "{{ inventory_hostname }}.yml"
    - debug: msg={{ lookup('pipe', 'echo after' ~ log) }}
