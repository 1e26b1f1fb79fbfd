- hosts: all
  gather_facts: false
  vars: {d: {b: 1, a: [true, null]}}
  tasks:
    - copy: {content: "{{ d }}", dest: "{{ out }}/dict"}
    - copy: {content: 5, dest: "{{ out }}/number"}
    - copy: {content: true, dest: "{{ out }}/flag"}
    - copy: {content: "", dest: "{{ out }}/empty"}
    - copy: {content: "{{ d | to_json }}", dest: "{{ out }}/json"}
    - copy: {content: "{{ d.b }}\n", dest: "{{ out }}/newline"}
    - copy: {content: "{{ d }}\n", dest: "{{ out }}/dict-newline"}
    - copy: {content: null, dest: "{{ out }}/null"}
      ignore_errors: true
    - copy: {content: x, src: a, dest: "{{ out }}/both"}
      ignore_errors: true
    - copy: {content: x, dest: "{{ out }}/"}
      ignore_errors: true
    - include_role: {name: r}
