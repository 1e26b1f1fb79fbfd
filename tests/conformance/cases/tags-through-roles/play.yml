- hosts: all
  gather_facts: false
  roles:
    - {role: outer, tags: a}
  tasks:
    - import_role: {name: inner}
      tags: a
    - include_role: {name: inner, apply: {tags: [a]}}
      tags: a
    - include_role: {name: outer}
      tags: a
    - import_tasks: t.yml
      tags: a
    - block:
        - fail: {msg: fails}
          tags: a
      rescue:
        - debug: msg={{ lookup('pipe', 'echo untagged rescue' ~ log) }}
      always:
        - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
          tags: a
    - debug: msg={{ lookup('pipe', 'echo after' ~ log) }}
      tags: a
