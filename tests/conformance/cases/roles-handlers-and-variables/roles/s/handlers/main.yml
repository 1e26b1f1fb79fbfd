- name: s
  debug:
    msg: >-
      {{ lookup('pipe', 'echo ' ~ ['s handler', p | default('-'), item | default('-')] | join(' ') | quote ~ log) }}
- debug: msg={{ lookup('pipe', 'echo s listener' ~ log) }}
  listen: topic
- import_tasks: more.yml
