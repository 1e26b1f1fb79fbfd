- hosts: nodes
  gather_facts: false
  vars:
    base: "{{ 6 * 7 }}"
    derived: "is {{ base }}"
    broken: "{{ nowhere }}"
    unread: "{{ lookup('pipe', 'touch ' ~ out ~ '/never') }}"
  tasks:
    - command: echo {{ '{{ base }}' }}
      register: data
    - debug: {msg: "{{ lookup('reader', 'variable:broken') }}"}
      register: undefined
      ignore_errors: true
    - lineinfile: {path: "{{ out }}/loop", line: "{{ item }}", create: true}
      with_reader: ["variable:base", "variable:nothing"]
      vars: {reader_suffix: "!"}
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ lookup('reader', 'variable:derived', 'host:n2', suffix='.') }} {{ query('reader', 'file:data.yml') }}
          {{ lookup('reader', 'starting:b') }} {{ lookup('reader', 'variable:text') }}
          {{ lookup('reader', 'wrong', errors='ignore') is none }} {{ undefined.failed }}
      vars: {text: "{{ data.stdout }}"}
