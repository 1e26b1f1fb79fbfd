- debug:
    msg: >-
      {{ lookup('pipe', show ~ [lookup('file', 'a'), lookup('file', 'b'), v, role_name] | to_json(sort_keys=true) | quote ~ log) }}
