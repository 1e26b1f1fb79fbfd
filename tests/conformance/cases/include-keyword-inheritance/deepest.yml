- set_fact: again=1
- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['deepest', v | default('-')] | join(' ') | quote ~ log) }}
- fail: {msg: deepest}
  when: v is defined
