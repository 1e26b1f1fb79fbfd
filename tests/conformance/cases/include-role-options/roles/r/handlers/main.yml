- name: h
  debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['main handler', v] | join(' ') | quote ~ log) }}
