- include_tasks: b.yml
- import_tasks: b.yml
- include_tasks: only.yml
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [ansible_search_path | map('relpath', playbook_dir)] | to_json(sort_keys=true) | quote ~ log) }}
