- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [users | map(attribute='name'), users | selectattr('admin') | length, users | groupby('admin'), users | sort(attribute='name', reverse=true) | first] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [users | items2dict(key_name='name', value_name='admin'), users | subelements('ids'), users | rekey_on_member('name'), users | map(attribute='ids') | flatten | sum] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [settings | combine(more, recursive=true, list_merge='append'), settings | dict2items, settings | to_nice_yaml, settings | to_nice_json, settings | to_yaml, settings | string] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [names | zip(names) | list, names | product([n]) | list, names | permutations | list, names | unique, names | join('/'), names | batch(1) | list, names | map('regex_replace', '^(.)', '\\1-')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [n | type_debug, settings | type_debug, names | type_debug, n | pow(2), n | string | hash('md5'), n | ternary('y', 'n'), names | mandatory, n | human_readable] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [100 | random(seed=inventory_hostname), names | shuffle(seed=inventory_hostname), inventory_hostname | to_uuid, settings | urlencode, '%s-%d' | format(names[0], n)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(settings | to_json | from_json) == settings, "a: '{{ n }}'" | from_yaml, settings | json_query('list[0]'), net | ansible.utils.ipaddr('network'), net | ansible.utils.nthhost(n)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [nope | mandatory] | to_json(sort_keys=true) | quote ~ log) }}
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [undef(hint='set me')] | to_json(sort_keys=true) | quote ~ log) }}
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [with_omit, with_omit | length] | to_json(sort_keys=true) | quote ~ log) }}
      ignore_errors: true
  vars:
    n: "{{ 1 + 1 }}"
    net: "10.0.{{ n }}.9/24"
    names: ["a{{ n }}", "{{ inventory_hostname }}"]
    users:
      - {name: "{{ names[0] }}", admin: "{{ n > 1 }}", ids: ["{{ n }}"]}
      - {name: z, admin: false, ids: "{{ [n, 3] }}"}
    settings: {list: "{{ names }}", n: "{{ n }}"}
    more: {list: ["{{ n }}"]}
    with_omit: {a: 1, b: "{{ omit }}"}
