- hosts: all
  tasks:
    - copy: {dest: "{{ out }}/by-setting", content: "{{ ansible_facts.rack }} {{ ansible_facts.system is defined }}"}
    - meta: clear_facts
- hosts: all
  gather_subset: [min]
  vars:
    ansible_facts_modules: [smart, rack_facts]
  tasks:
    - copy: {dest: "{{ out }}/by-variable", content: "{{ ansible_facts.rack }} {{ ansible_facts.system }}"}
