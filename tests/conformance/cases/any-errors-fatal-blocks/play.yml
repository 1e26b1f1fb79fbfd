- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - fail: {msg: ignored}
      ignore_errors: true
      when: inventory_hostname == 'n1'
    - block:
        - fail: {msg: one}
          when: inventory_hostname == 'n1'
        - debug: msg={{ lookup('pipe', 'echo body' ~ log) }}
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', 'echo ' ~ ['rescue', ansible_failed_result is defined] | join(' ') | quote ~ log) }}
    - fail: {msg: tolerated}
      when: inventory_hostname == 'n3'
      any_errors_fatal: false
    - shell: echo "goes on" {{ log }}
      notify: h
    - block:
        - fail: {msg: two}
          when: inventory_hostname == 'n2'
      always:
        - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo not reached' ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo next play' ~ log) }}
