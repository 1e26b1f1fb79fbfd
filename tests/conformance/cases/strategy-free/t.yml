- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['item', item] | join(' ') | quote ~ log) }}
