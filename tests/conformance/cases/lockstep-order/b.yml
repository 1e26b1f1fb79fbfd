- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['b', inventory_hostname] | join(' ') | quote ~ log) }}
