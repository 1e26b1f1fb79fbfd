- import_tasks: show.yml
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [a, b] | to_json(sort_keys=true) | quote ~ log) }}
  vars: {a: task, b: task}
