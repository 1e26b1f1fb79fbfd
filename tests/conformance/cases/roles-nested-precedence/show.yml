- debug:
    msg: >-
      {{ lookup('pipe', show ~ [role_name | default('-'), a, b, c, d, e] | to_json(sort_keys=true) | quote ~ log) }}
