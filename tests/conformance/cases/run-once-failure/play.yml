- hosts: all
  gather_facts: false
  tasks:
    - block:
        - fail: {msg: once}
          run_once: true
        - debug: msg={{ lookup('pipe', 'echo not reached' ~ log) }}
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', 'echo ' ~ ['rescued', ansible_failed_result.msg | default('-')] | join(' ') | quote ~ log) }}
    - block:
        - fail: {msg: again}
          run_once: true
      always:
        - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo not reached' ~ log) }}
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo next play' ~ log) }}
