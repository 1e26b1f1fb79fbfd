- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ [v, f] | join(' ') | quote ~ log) }}
- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['own', v, f] | join(' ') | quote ~ log) }}
  vars: {v: task, f: task}
