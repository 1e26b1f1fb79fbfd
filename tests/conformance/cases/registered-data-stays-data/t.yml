- debug:
    msg: >-
      {{ lookup('pipe', show ~ [given, item] | to_json(sort_keys=true) | quote ~ log) }}
