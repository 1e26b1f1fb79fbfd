- copy: {src: "{{ item }}", dest: "{{ out }}/"}
  loop: [a, b, c, d]
- copy: {src: files/a, dest: "{{ out }}/prefixed"}
