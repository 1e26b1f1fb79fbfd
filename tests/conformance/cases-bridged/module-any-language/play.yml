- hosts: all
  gather_facts: false
  vars:
    ansible_perl_interpreter: /usr/bin/perl
    awkward: "it's $HOME `id` \"; echo"
  tasks:
    - pairs: {path: "{{ out }}/pairs", text: "{{ awkward }}"}
      register: pairs
    - wants_json: {number: "{{ item }}"}
      loop: [1, 2]
      register: doubled
      ignore_errors: true
    - spliced: {text: "{{ awkward }}"}
      register: spliced
    - junk:
      register: junk
      ignore_errors: true
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ pairs.changed }} {{ pairs.check }}
          {{ doubled.results | map(attribute='double') }} {{ doubled.results | map('default') | select('failed') | length }}
          {{ spliced.got }}
          {{ junk.rc }} {{ junk.module_stdout | trim }} {{ junk.module_stderr | trim }}
