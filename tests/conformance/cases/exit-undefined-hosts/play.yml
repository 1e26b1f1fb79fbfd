- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
- hosts: "{{ nope }}"
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo second' ~ log) }}
