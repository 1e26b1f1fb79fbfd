- hosts: all
  gather_facts: false
  module_defaults: {debug: {msg: play}, ansible.builtin.copy: {mode: "0600"}, file: {mode: "0700", state: directory}, template: {mode: "0640"}}
  tasks:
    - debug:
      register: a
    - block:
        - ansible.builtin.debug:
          register: b
        - debug: {msg: "{{ omit }}"}
          register: c
      module_defaults: {debug: {msg: "block {{ inventory_hostname }}"}}
    - debug:
      module_defaults: {debug: {}}
      register: d
    - debug:
      module_defaults: [{debug: {msg: "{{ item }}"}}]
      loop: [1]
      register: e
    - include_tasks: t.yml
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [a.msg, b.msg, c.msg, d.msg, e.results[0].msg, f.msg] | to_json(sort_keys=true) | quote ~ log) }}
    - copy: content=x dest={{ out }}/copy
    - file: path={{ out }}/dir
      module_defaults: {file: {state: directory}}
    - template: src=t.yml dest={{ out }}/template
