- hosts: a
  gather_facts: false
  tasks:
    - name: Greet
      copy:
        content: "hello\n"
        dest: "{{ playbook_dir }}/greeting"
    - name: Repeat it
      shell: cat {{ playbook_dir }}/greeting > {{ playbook_dir }}/said
