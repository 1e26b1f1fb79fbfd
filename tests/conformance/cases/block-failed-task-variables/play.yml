- hosts: all
  gather_facts: false
  vars: {word: hello}
  tasks:
    - block:
        - name: "breaks : {{ word }}"
          shell: exit 3
          register: r
          tags: [a]
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', show ~ [ansible_failed_task.name, ansible_failed_task.action, ansible_failed_task.register, ansible_failed_task.tags, ansible_failed_result.rc, r.rc] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_failed_task is defined, ansible_failed_result is failed] | to_json(sort_keys=true) | quote ~ log) }}
    - block:
        - ansible.builtin.fail: msg={{ word }}
          loop: [1, 2]
          when: item == 2
          vars: {own: 1}
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', show ~ [ansible_failed_task.name, ansible_failed_task.action, (ansible_failed_result | reject('in', noise) | sort), ansible_failed_result.msg] | to_json(sort_keys=true) | quote ~ log) }}
        - debug:
            msg: >-
              {{ lookup('pipe', show ~ [ansible_failed_task.when, ansible_failed_task.loop] | to_json(sort_keys=true) | quote ~ log) }}
          ignore_errors: true
    - block:
        - debug: msg={{ nope }}
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', show ~ ['nope' in ansible_failed_result.msg, (ansible_failed_result | reject('in', noise) | sort)] | to_json(sort_keys=true) | quote ~ log) }}
    - block:
        - fail: {msg: ignored}
          ignore_errors: true
        - debug:
          when: nope
      rescue:
        - debug: msg={{ lookup('pipe', 'echo bad condition rescued' ~ log) }}
    - block:
        - fail: {msg: a}
      rescue:
        - debug: msg={{ lookup('pipe', 'echo never' ~ log) }}
      ignore_errors: true
    - block: []
    - block:
        - set_fact: go=0
        - debug: msg={{ lookup('pipe', 'echo condition is read again' ~ log) }}
      when: go is not defined
      always:
        - debug: msg={{ lookup('pipe', 'echo always obeys it too' ~ log) }}
