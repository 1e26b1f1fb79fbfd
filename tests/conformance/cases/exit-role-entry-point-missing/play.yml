- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
    - block:
        - include_role: {name: r, tasks_from: nope}
      rescue:
        - debug: msg={{ lookup('pipe', 'echo rescued' ~ log) }}
