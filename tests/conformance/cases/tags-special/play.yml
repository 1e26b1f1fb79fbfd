- hosts: all
  gather_facts: false
  vars: {t: a}
  roles:
    - {role: r, tags: c}
  tasks:
    - shell: echo "untagged" {{ log }}
      notify: h
    - debug: msg={{ lookup('pipe', 'echo never and a' ~ log) }}
      tags: [never, a]
    - debug: msg={{ lookup('pipe', 'echo never' ~ log) }}
      tags: never
    - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
      tags: always
    - debug: msg={{ lookup('pipe', 'echo always and b' ~ log) }}
      tags: [always, b]
    - debug: msg={{ lookup('pipe', 'echo commas' ~ log) }}
      tags: c, a
    - debug: msg={{ lookup('pipe', 'echo templated' ~ log) }}
      tags: "{{ t }}"
    - debug: msg={{ lookup('pipe', 'echo number' ~ log) }}
      tags: [1]
    - include_tasks: t.yml
      tags: a
    - include_tasks: t.yml
      tags: c
    - include_tasks: {file: t.yml, apply: {tags: a}}
      tags: always
    - import_tasks: t.yml
      tags: a
    - block:
        - include_tasks: t.yml
      tags: a
    - include_role: {name: r}
      tags: a
    - meta: end_play
      tags: c
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_run_tags | sort, ansible_skip_tags] | to_json(sort_keys=true) | quote ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
      tags: b
- hosts: all
  tags: c
  gather_facts: true
  gather_subset: ['!all', '!min']
  tasks:
    - debug: msg={{ lookup('pipe', 'echo play tag' ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_facts | length > 0] | to_json(sort_keys=true) | quote ~ log) }}
      tags: a
