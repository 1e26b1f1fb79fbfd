- hosts: all
  gather_facts: false
  tasks:
    - block:
        - include_role: {name: nowhere}
      rescue:
        - copy: {dest: "{{ out }}/rescued", content: y}
    - block:
        - include_role: {name: nowhere, rescuable: false}
      rescue:
        - copy: {dest: "{{ out }}/never", content: y}
