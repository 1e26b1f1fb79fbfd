- name: t
  debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['t handler', p | default('-')] | join(' ') | quote ~ log) }}
