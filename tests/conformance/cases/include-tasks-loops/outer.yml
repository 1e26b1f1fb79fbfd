- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ [o, i, ansible_loop.last, item, ansible_loop_var] | join(' ') | quote ~ log) }}
  loop: [x]
- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ [ansible_loop_var, ansible_index_var] | join(' ') | quote ~ log) }}
