- hosts: all
  gather_facts: false
  roles: [r]
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d | default('-'), v | default('-'), i | default('-'), ansible_config_file | basename, ansible_forks, lookup('config', 'DEFAULT_FORKS')] | to_json(sort_keys=true) | quote ~ log) }}
    - import_role: {name: i}
    - template: src=m.j2 dest={{ out }}/managed
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('template', 'm.j2'), ansible_managed | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo skipped' ~ log) }}
      tags: slow
    - include_tasks: t.yml
      become: false
