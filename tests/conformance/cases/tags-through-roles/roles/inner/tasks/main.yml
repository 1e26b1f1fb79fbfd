- debug: msg={{ lookup('pipe', 'echo inner plain' ~ log) }}
- debug: msg={{ lookup('pipe', 'echo inner a' ~ log) }}
  tags: a
- debug: msg={{ lookup('pipe', 'echo inner never' ~ log) }}
  tags: never
