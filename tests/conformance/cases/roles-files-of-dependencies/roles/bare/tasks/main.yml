- debug:
    msg: >-
      {{ lookup('pipe', show ~ [p] | to_json(sort_keys=true) | quote ~ log) }}
