- hosts: all
  gather_facts: false
  vars: {port: 80}
  tasks:
    - template: {src: "{{ item }}.j2", dest: "{{ out }}/{{ item }}"}
      loop: [base, child, grandchild]
