- debug: msg={{ lookup('pipe', 'echo role plain' ~ log) }}
- debug: msg={{ lookup('pipe', 'echo role a' ~ log) }}
  tags: a
