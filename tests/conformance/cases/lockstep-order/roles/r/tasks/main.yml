- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['role', inventory_hostname] | join(' ') | quote ~ log) }}
