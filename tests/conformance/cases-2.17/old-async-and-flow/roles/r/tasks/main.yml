- debug:
    msg: >-
      {{ lookup('pipe', show ~ [given] | to_json(sort_keys=true) | quote ~ log) }}
