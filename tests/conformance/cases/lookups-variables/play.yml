- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {a_one: 1, a_two: "{{ a_one + 1 }}"}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('vars', 'a_two'), lookup('vars', 'nope', default=0), query('vars', 'a_one', 'a_two'), query('varnames', '^a_') | sort] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('vars', 'inventory_hostname'), lookup('vars', 'groups').all, lookup('vars', 'item')] | to_json(sort_keys=true) | quote ~ log) }}
      loop: [x]
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('template', 't.j2', template_vars={'given': 1}), lookup('template', 't.j2')] | to_json(sort_keys=true) | quote ~ log) }}
      vars: {given: task}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('file', 'none', errors='ignore'), query('file', 'none', errors='warn'), lookup('env', 'NOPE', default='d'), lookup('env', 'NOPE')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('file', 'raw'), lookup('file', 'raw', rstrip=false), lookup('items', [1, 2]), lookup('items', ['a', 'b']), lookup('list', 1, wantlist=true)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('config', 'DEFAULT_BECOME_USER'), lookup('config', 'NOPE', on_missing='skip'), lookup('inventory_hostnames', 'all:!n1')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('password', 'pw length=9 chars=digits') | length, lookup('password', 'pw') == lookup('file', 'pw'), lookup('password', '/dev/null', seed=inventory_hostname)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('file', 'none')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('nope', 'x')] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {text: "{{ lookup('file', 'raw') }}"}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [text, hostvars.n1.text] | to_json(sort_keys=true) | quote ~ log) }}
