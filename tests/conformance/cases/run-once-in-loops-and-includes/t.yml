- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['once', v] | join(' ') | quote ~ log) }}
  run_once: true
