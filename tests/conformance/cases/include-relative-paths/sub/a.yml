- include_tasks: b.yml
- import_tasks: b.yml
- include_tasks: top.yml
- include_tasks: deeper/c.yml
- debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ [lookup('file', 'data.txt')] | join(' ') | quote ~ log) }}
