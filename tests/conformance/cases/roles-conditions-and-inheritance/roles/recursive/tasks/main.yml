- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['depth', item | default(depth)] | join(' ') | quote ~ log) }}
- include_role: {name: recursive}
  loop: "{{ [1] if item is not defined else [] }}"
