- hosts: all
  gather_facts: false
  tasks:
    - shell: echo "once" {{ log }}
      run_once: true
      notify: a
      delegate_to: n3
    - meta: flush_handlers
    - shell: echo "all" {{ log }}
      notify: [sets, uses]
    - block:
        - meta: flush_handlers
      when: inventory_hostname != 'n2'
    - debug: msg={{ lookup('pipe', 'echo between' ~ log) }}
    - include_tasks: t.yml
      when: inventory_hostname == 'n3'
    - set_fact: {x: 1}
      changed_when: true
      notify: ["{{ 'a' }}"]
    - debug:
      changed_when: true
      notify: "{{ [] }}"
  handlers:
    - name: a
      debug: msg={{ lookup('pipe', 'echo a' ~ log) }}
    - name: sets
      set_fact: from_handler=1
    - name: uses
      debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['uses', from_handler] | join(' ') | quote ~ log) }}
