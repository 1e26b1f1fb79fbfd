- hosts: all
  gather_facts: false
  tasks:
    - command: sleep 4
      timeout: 1
      register: r
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed, r.timedout.period, r is timedout, (r | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - block:
        - pause: seconds=3
      timeout: 1
      rescue:
        - debug: msg={{ lookup('pipe', 'echo rescued' ~ log) }}
    - shell: echo "unlimited" {{ log }}
      timeout: 0
