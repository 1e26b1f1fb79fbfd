- include_tasks: beside.yml
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [lookup('file', '../../files/a'), lookup('file', '../files/a', errors='ignore')] | to_json(sort_keys=true) | quote ~ log) }}
