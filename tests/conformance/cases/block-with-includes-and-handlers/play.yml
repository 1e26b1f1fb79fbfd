- hosts: all
  gather_facts: false
  tasks:
    - block:
        - shell: echo "change" {{ log }}
          notify: h
        - include_tasks: inner.yml
        - debug: msg={{ lookup('pipe', 'echo after include' ~ log) }}
      rescue:
        - meta: flush_handlers
        - include_tasks: rescue.yml
      always:
        - import_tasks: rescue.yml
    - block:
        - include_role: {name: breaks}
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', 'echo ' ~ ['role rescued', ansible_failed_task.name] | join(' ') | quote ~ log) }}
    - block:
        - include_tasks: missing.yml
      rescue:
        - debug: msg={{ lookup('pipe', 'echo missing file rescued' ~ log) }}
    - block:
        - include_role: {name: missing}
      rescue:
        - debug: msg={{ lookup('pipe', 'echo missing role rescued' ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo end' ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
