- hosts: all
  gather_facts: false
  tasks:
    - shell: exit 1
      register: r
      until: r.rc == 0
      retries: 1
      delay: 0
      failed_when: false
      notify: h
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r is failed, r is succeeded] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: exit {{ item }}
      register: r
      until: r.rc == 0
      retries: 1
      delay: 0
      failed_when: false
      loop: [0, 1]
      when: inventory_hostname == 'n1'
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r is failed] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: exit 1
      register: r
      until: r is succeeded
      retries: 2
      delay: 0
      failed_when: r.rc > 1
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: exit 1
      register: r
      retries: 2
      delay: 0
      changed_when: false
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts, r.changed] | to_json(sort_keys=true) | quote ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
