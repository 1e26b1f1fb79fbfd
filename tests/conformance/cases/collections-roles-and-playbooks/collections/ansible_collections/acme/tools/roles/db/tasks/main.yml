- debug:
    msg: >-
      {{ lookup('pipe', show ~ [role_name, ansible_role_name, ansible_collection_name, ansible_role_names | sort, ansible_parent_role_names | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
