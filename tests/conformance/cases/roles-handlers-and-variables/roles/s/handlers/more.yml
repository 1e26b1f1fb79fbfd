- name: more
  debug: msg={{ lookup('pipe', 'echo s more' ~ log) }}
  listen: topic
