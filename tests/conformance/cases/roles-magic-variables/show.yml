- debug:
    msg: >-
      {{ lookup('pipe', show ~ [role_name | default('-'), ansible_role_name | default('-'), role_path | default(playbook_dir) | relpath(playbook_dir), ansible_parent_role_names | default('-'), ansible_parent_role_paths | default([]) | map('basename'), role_uuid is defined, ansible_collection_name | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [ansible_role_names | sort, ansible_play_role_names, ansible_dependent_role_names | sort, role_names] | to_json(sort_keys=true) | quote ~ log) }}
