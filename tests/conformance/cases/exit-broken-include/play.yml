- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
    - block:
        - include_tasks: broken.yml
          when: inventory_hostname == 'n1'
      rescue:
        - debug: msg={{ lookup('pipe', 'echo rescued' ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo after' ~ log) }}
