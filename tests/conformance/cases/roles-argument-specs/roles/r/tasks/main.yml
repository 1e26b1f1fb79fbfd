- debug:
    msg: >-
      {{ lookup('pipe', show ~ [size | default('-'), colour | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
