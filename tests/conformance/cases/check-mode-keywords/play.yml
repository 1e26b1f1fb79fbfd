- hosts: all
  gather_facts: false
  tasks:
    - copy: content=a dest={{ out }}/forced
      check_mode: false
      diff: true
      register: a
    - copy: content=a dest={{ out }}/never
      check_mode: true
      register: b
    - shell: "true"
      register: c
    - block:
        - debug:
            msg: >-
              {{ lookup('pipe', show ~ [ansible_check_mode, ansible_diff_mode, a.changed, b.changed, c is skipped, (c | reject('in', noise) | sort), not a.changed or a.diff | length > 0] | to_json(sort_keys=true) | quote ~ log) }}
          check_mode: false
        - command: "true"
          register: d
      check_mode: "{{ 1 < 2 }}"
    - debug:
      changed_when: true
      notify: h
    - debug: msg=secret
      no_log: true
      register: e
    - debug: msg={{ item }}
      no_log: true
      loop: [a]
      register: f
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [d is skipped, e, f] | to_json(sort_keys=true) | quote ~ log) }}
      check_mode: false
  handlers:
    - name: h
      file: path={{ out }}/handler state=directory
