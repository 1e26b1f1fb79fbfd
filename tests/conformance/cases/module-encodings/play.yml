- hosts: all
  gather_facts: false
  tasks:
    - shell: |
        cd {{ out }}; printf 'price=\200 1\n' | tee cp1252 > latin; printf '\377\376a\0\n\0' | tee wide > wide-block
        printf '\357\273\277a\n' > marked; printf '\223\372\226\173\n' > japanese; printf 'a\n' > ascii
    - lineinfile: {path: "{{ out }}/cp1252", regexp: "^price=€", line: "price=€ 2", encoding: cp1252}
    - lineinfile: {path: "{{ out }}/latin", regexp: "^price=€", line: "é", encoding: latin-1}
    - lineinfile: {path: "{{ out }}/wide", line: é, encoding: utf-16}
    - blockinfile: {path: "{{ out }}/wide-block", block: é, marker: "{mark}", encoding: utf-16}
    - lineinfile: {path: "{{ out }}/marked", regexp: ^a, line: b, encoding: utf-8-sig}
    - lineinfile: {path: "{{ out }}/new", line: é, encoding: utf-16, create: true}
    - replace: {path: "{{ out }}/japanese", regexp: 本, replace: 曜, encoding: shift_jis}
    - find: {paths: "{{ out }}", patterns: [cp1252, latin], contains: price=€, encoding: cp1252}
      register: found
    - template: {src: t.j2, dest: "{{ out }}/template-{{ item }}", output_encoding: "{{ item }}"}
      loop: [iso8859_15, utf-32, mac_roman]
    - ignore_errors: true
      block:
        - lineinfile: {path: "{{ out }}/latin", line: "€", encoding: latin-1}
        - lineinfile: {path: "{{ out }}/ascii", line: é, encoding: ascii}
        - lineinfile: {path: "{{ out }}/ascii", line: b, encoding: no-such}
    - copy: {dest: "{{ out }}/found", content: "{{ found.files | map(attribute='path') | map('basename') | sort }}"}
