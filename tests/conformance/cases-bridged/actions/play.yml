- name: Actions
  hosts: all
  gather_facts: false
  vars:
    greeting: "hello {{ inventory_hostname }}"
  tasks:
    - both: {path: "{{ out }}/edited"}
      register: both
    - both:
      register: refused
      ignore_errors: true
    - banner: {dest: "{{ out }}/banner", mode: "0640"}
    - decide: by the action
      register: decided
    - copy:
        dest: "{{ out }}/report-{{ ansible_check_mode }}"
        content: "{{ both.seen }} {{ both.told if not ansible_check_mode else '' }} {{ refused.msg }} {{ chosen }} {{ decided.inert }}"
      check_mode: false
