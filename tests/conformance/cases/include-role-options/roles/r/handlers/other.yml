- name: h
  debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['other handler', v] | join(' ') | quote ~ log) }}
