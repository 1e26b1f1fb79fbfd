- template: {src: sub/page.j2, dest: "{{ out }}/page"}
- template: {src: child.j2, dest: "{{ out }}/child"}
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [lookup('template', 'child.j2')] | to_json(sort_keys=true) | quote ~ log) }}
