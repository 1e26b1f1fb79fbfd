- name: same
  debug: msg={{ lookup('pipe', 'echo b same' ~ log) }}
  listen: topic
