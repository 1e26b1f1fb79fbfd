- name: first
  debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
- block:
    - name: second
      debug: msg={{ lookup('pipe', 'echo second' ~ log) }}
  always:
    - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
