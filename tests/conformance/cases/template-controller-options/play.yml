- hosts: all
  gather_facts: false
  vars: {x: 1}
  tasks:
    - template: {src: a.j2, dest: "{{ out }}/plain"}
    - template: {src: a.j2, dest: "{{ out }}/blocks", trim_blocks: false, lstrip_blocks: true}
    - template: {src: a.j2, dest: "{{ out }}/crlf", newline_sequence: '\r\n', output_encoding: latin-1}
    - template: {src: b.j2, dest: "{{ out }}/marks", variable_start_string: "[[", variable_end_string: "]]", block_start_string: "[%", block_end_string: "%]", comment_start_string: "[#", comment_end_string: "#]"}
    - template: {src: header.j2, dest: "{{ out }}/"}
    - template: {src: sub/about.j2, dest: "{{ out }}/about", mode: preserve}
    - template: {src: data.j2, dest: "{{ out }}/data"}
    - template: {src: none.j2, dest: "{{ out }}/none"}
    - template: {src: bad.j2, dest: "{{ out }}/bad"}
      ignore_errors: true
    - template: {src: sub, dest: "{{ out }}/bad"}
      ignore_errors: true
