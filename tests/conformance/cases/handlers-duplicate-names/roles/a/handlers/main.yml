- name: same
  debug: msg={{ lookup('pipe', 'echo a same' ~ log) }}
  listen: topic
- name: shadow
  debug: msg={{ lookup('pipe', 'echo a shadow' ~ log) }}
