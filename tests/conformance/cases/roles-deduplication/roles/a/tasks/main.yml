- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['a', p | default('-'), role_name] | join(' ') | quote ~ log) }}
