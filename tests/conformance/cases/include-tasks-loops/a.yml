- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['a', item] | join(' ') | quote ~ log) }}
