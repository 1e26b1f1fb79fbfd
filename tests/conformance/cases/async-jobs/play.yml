- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {ansible_async_dir: "{{ playbook_dir }}/jobs"}
  tasks:
    - command: echo polled
      async: 20
      poll: 1
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.stdout, r.finished, r.changed, (r | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo later; exit 3
      async: 20
      poll: 0
      register: job
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [job.started, job.finished, job.changed, (job | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - async_status: jid={{ job.ansible_job_id }}
      register: r
      until: r is finished
      retries: 50
      delay: 0.2
      failed_when: false
      changed_when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.rc, r.stdout_lines, r.finished, (r | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - async_status: {jid: "{{ job.ansible_job_id }}", mode: cleanup}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.erased is string] | to_json(sort_keys=true) | quote ~ log) }}
    - async_status: jid={{ job.ansible_job_id }}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed, r.finished, r.msg] | to_json(sort_keys=true) | quote ~ log) }}
    - command: sleep 9
      async: 1
      poll: 1
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - command: "true"
      async: 5
      poll: 1
      check_mode: true
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r is failed, r is skipped] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
      async: 5
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r is failed] | to_json(sort_keys=true) | quote ~ log) }}
