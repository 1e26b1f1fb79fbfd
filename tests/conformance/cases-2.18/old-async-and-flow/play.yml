- hosts: all
  gather_facts: false
  vars: {ansible_async_dir: "{{ playbook_dir }}/jobs"}
  tasks:
    - command: "true"
      async: 20
      poll: 0
      register: job
    - async_status: jid={{ job.ansible_job_id }}
      register: r
      until: r.finished
      retries: 50
      delay: 1
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [job.started, job.finished, r.started, r.finished] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: "false"
      register: r
      until: r.rc == 0
      retries: 1
      delay: 0
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts] | to_json(sort_keys=true) | quote ~ log) }}
    - command: "true"
      async: 5
      poll: 1
      check_mode: true
      register: r
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r is failed, r is skipped] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
      until: false
      retries: 1
      delay: 0
      failed_when: false
      ignore_errors: true
    - include_vars: v.yml
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [sum, hostvars.n1.sum, hostvars.n1.port] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "task" {{ log }}
      notify: h
    - include_role: {name: r}
      vars: {given: "{{ 1 + 1 }}"}
    - block:
        - fail: {msg: once}
          run_once: true
      rescue:
        - debug: msg={{ lookup('pipe', 'echo rescued' ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
