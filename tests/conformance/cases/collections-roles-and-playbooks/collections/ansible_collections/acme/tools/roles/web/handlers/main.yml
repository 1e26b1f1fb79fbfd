- name: restart
  debug: msg={{ lookup('pipe', 'echo restart' ~ log) }}
