- name: imported
  debug: msg={{ lookup('pipe', 'echo imported' ~ log) }}
- name: other
  debug: msg={{ lookup('pipe', 'echo not notified' ~ log) }}
