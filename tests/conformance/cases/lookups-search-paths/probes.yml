- debug:
    msg: >-
      {{ lookup('pipe', show ~ [lookup('file', 'a'), lookup('file', 'b'), lookup('template', 'a'), query('fileglob', '*.txt') | map('relpath', playbook_dir), query('fileglob', 'files/*.txt') | map('relpath', playbook_dir)] | to_json(sort_keys=true) | quote ~ log) }}
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [lookup('first_found', ['none', 'files/a']) | relpath(playbook_dir), lookup('first_found', {'files': ['a'], 'paths': ['vars']}) | relpath(playbook_dir), lookup('pipe', 'pwd') | relpath(playbook_dir)] | to_json(sort_keys=true) | quote ~ log) }}
- include_vars: "{{ item }}"
  with_first_found: [a]
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [found] | to_json(sort_keys=true) | quote ~ log) }}
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [item | relpath(playbook_dir)] | to_json(sort_keys=true) | quote ~ log) }}
  with_first_found: [{files: 'none,a', paths: ['', templates]}]
- debug:
    msg: >-
      {{ lookup('pipe', show ~ [lookup('ini', 'k', section='s', file='c.ini'), lookup('csvfile', 'k', file='c.csv', delimiter=',', col=2)] | to_json(sort_keys=true) | quote ~ log) }}
