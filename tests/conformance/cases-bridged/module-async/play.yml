- hosts: all
  gather_facts: false
  vars:
    ansible_async_dir: "{{ playbook_dir }}/jobs"
  tasks:
    - slow: {seconds: 0.5}
      async: 100
      poll: 0
      register: job
    - async_status: {jid: "{{ job.ansible_job_id }}"}
      register: ended
      until: ended.finished
      retries: 100
      delay: 1
    - slow: {seconds: 0.1}
      async: 100
      poll: 1
      register: polled
    - slow: {seconds: 100}
      async: 1
      poll: 1
      register: late
      ignore_errors: true
    - copy:
        dest: "{{ out }}/report"
        content: "{{ job.finished }} {{ ended.slept }} {{ ended.changed }} {{ polled.slept }} {{ woke }} {{ late.failed }}"
