- debug:
    msg: >-
      {{ lookup('pipe', show ~ [role_name | default('-'), d, v, pv, pd, fact, param | default('-'), entry | default('-'), dep | default('-'), folder | default('-'), o | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
