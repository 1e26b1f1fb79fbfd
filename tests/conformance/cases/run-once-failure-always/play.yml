- hosts: all
  gather_facts: false
  tasks:
    - block:
        - block:
            - fail: {msg: once}
              run_once: true
          always:
            - debug: msg={{ lookup('pipe', 'echo inner always' ~ log) }}
      rescue:
        - debug: msg={{ lookup('pipe', 'echo outer rescue' ~ log) }}
    - block:
        - fail: {msg: again}
          run_once: true
      rescue:
        - debug: msg={{ lookup('pipe', 'echo rescue' ~ log) }}
      always:
        - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo end' ~ log) }}
