- debug:
    msg: >-
      {{ lookup('pipe', show ~ [v | default('-'), p | default('-'), lookup('file', 'b', errors='ignore')] | to_json(sort_keys=true) | quote ~ log) }}
- include_vars: "{{ lookup('first_found', search) }}"
  vars: {search: {files: [none.yml, Debian.yml], paths: [vars/os]}}
- include_vars: {dir: os, name: all_os}
- include_tasks: "{{ item }}"
  with_first_found: [none.yml, sub/t.yml]
- include_tasks: "{{ role_path }}/tasks/sub/t.yml"
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [os, all_os] | to_json(sort_keys=true) | quote ~ log) }}
