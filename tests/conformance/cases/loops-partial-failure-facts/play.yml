- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {"f{{ item }}": "{{ 10 // item }}"}
      loop: [1, 0, 2]
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [f1 | default('-'), f2 | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {g: 1}
      failed_when: true
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [g | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - block:
        - set_fact: {h: "{{ 10 // item }}"}
          loop: [1, 0]
      rescue:
        - debug:
            msg: >-
              {{ lookup('pipe', show ~ [h | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {acc: "{{ acc | default([]) + [item] }}"}
      loop: [1, 2, 3]
      when: acc | default([]) | length < 2
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [acc] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: exit {{ item }}
      loop: [0, 1]
      ignore_errors: "{{ item == 1 }}"
      notify: h
    - add_host: name=x{{ 1 // item }}
      loop: [1, 0]
      ignore_errors: true
      changed_when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [groups.all] | to_json(sort_keys=true) | quote ~ log) }}
    - block:
        - shell: exit {{ item }}
          loop: [1, 0]
          ignore_errors: "{{ item == 1 }}"
      rescue:
        - debug: msg={{ lookup('pipe', 'echo rescued' ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
