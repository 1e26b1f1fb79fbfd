- hosts: n1
  gather_facts: false
  ignore_errors: true
  vars: {play_only: 1, own: play}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars.n2.derived, hostvars['n2']['nested'].k, derived, hostvars.n1.own, hostvars.n2.play_only is defined, hostvars.n2.needs_play is defined, needs_play] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [groups.all | map('extract', hostvars, 'derived'), groups.all | map('extract', hostvars, ['nested', 'k']), groups.all | map('extract', hostvars) | map(attribute='own')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars.values() | selectattr('only', 'defined') | map(attribute='inventory_hostname'), hostvars | length, hostvars.keys() | list, hostvars.n2.get('nope', 0), 'only' in hostvars.n2] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars | dict2items | map(attribute='key'), hostvars.n2 | dict2items | selectattr('key', 'eq', 'own'), hostvars.n2 is mapping] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars.n2.out == out, hostvars.n2.groups.all, groups.all | map('extract', hostvars, 'only') | map('default', '-')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars.nope.x | default('-'), hostvars.n2.nope.x | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item.key, item.value.own] | to_json(sort_keys=true) | quote ~ log) }}
      with_dict: "{{ hostvars }}"
      no_log: true
    - set_fact: {kept: "{{ hostvars.n2.nested }}"}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [kept, (alias.derived), vars['own'], vars.derived] | to_json(sort_keys=true) | quote ~ log) }}
      vars: {alias: "{{ hostvars.n2 }}"}
