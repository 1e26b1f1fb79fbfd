- hosts: n1
  gather_facts: false
  ignore_errors: true
  vars: {others: "{{ groups.nodes | difference([inventory_hostname]) | sort }}", d: {b: [1, {c: 2}], a: "{{ others[0] }}"}}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [others | map('regex_replace', '$', ':6443') | join(','), dict(others | zip(range(2))), groups.nodes.index(inventory_hostname), others | zip_longest([1], fillvalue=0) | list, others | combinations(2) | list] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [others | union(['n1']) | sort, others | intersect(['n2']), others is subset(groups.nodes), groups.nodes is superset(others), others is contains('n2'), [true, false] is any, [true, false] is all] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d | dictsort, d | to_nice_yaml(indent=2), d | to_json(indent=1), d | dict2items(key_name='k', value_name='v'), d | pprint, d | tojson, [d, {'a': 1}] | combine, d.b | flatten(1), d | list | max] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [others | select('in', ['n3']) | first, others | reject('match', 'n2') | list, others | slice(2) | list, others | reverse | list, [] | first | default('-'), '' | default('e', true), none | ternary(1, 2, 3)] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [query('sequence', end=2), lookup('dict', d) | length, query('subelements', [{'k': [1]}], 'k'), query('nested', others, [1]), query('together', others, [1]), query('indexed_items', others), lookup('lines', 'echo a; echo b'), now().year > 2000] | to_json(sort_keys=true) | quote ~ log) }}
