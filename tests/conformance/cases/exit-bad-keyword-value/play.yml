- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
    - shell: echo "skipped" {{ log }}
      become: "{{ nope }}"
      when: false
    - shell: echo "second" {{ log }}
      timeout: "{{ nope }}"
      ignore_errors: true
    - name: "{{ nope }}"
      debug: msg={{ lookup('pipe', 'echo named' ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo third' ~ log) }}
      run_once: "{{ nope }}"
    - debug: msg={{ lookup('pipe', 'echo fourth' ~ log) }}
