- name: shadow
  debug: msg={{ lookup('pipe', 'echo c shadow' ~ log) }}
