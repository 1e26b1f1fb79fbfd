- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['a', inventory_hostname, item | default('-')] | join(' ') | quote ~ log) }}
- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['a once', inventory_hostname] | join(' ') | quote ~ log) }}
  run_once: true
