- shell: echo "included 1" {{ log }}
  notify: later
- name: included
  debug: msg={{ lookup('pipe', 'echo included 2' ~ log) }}
