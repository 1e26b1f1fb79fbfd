- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - debug:
      register: r
      until: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [(r | dictsort | rejectattr(0, 'in', noise) | list)] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "never" {{ log }}
      register: r
      until: false
      retries: 2
      delay: 0
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts, r.failed, r.changed] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "zero" {{ log }}
      register: r
      until: false
      retries: 0
      delay: 0
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts | default('-'), r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo plain {{ log }}; exit 1
      register: r
      retries: 1
      delay: 0
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts, r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "attempts" {{ log }}
      register: r
      until: [r.attempts > 1, r.rc == 0]
      retries: "{{ 2 + 3 }}"
      delay: 0.1
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: exit 1
      register: r
      until: r.rc == 1
      delay: 0
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts, r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "forgiven" {{ log }}
      register: r
      until: false
      retries: 1
      delay: 0
      failed_when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "item {{ item }}" {{ log }}
      register: r
      until: r.attempts == item
      delay: 0
      loop: [1, 2]
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.results | map(attribute='attempts')] | to_json(sort_keys=true) | quote ~ log) }}
    - shell: echo "undefined" {{ log }}
      register: r
      until: r.nope
      retries: 1
      delay: 0
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {n: "{{ n | default(0) + 1 }}"}
      until: n > 1
      retries: 2
      delay: 0
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [n | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - assert: {that: r.attempts | default(0) == 1}
      register: r
      retries: 2
      delay: 0
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts, r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - copy: {src: missing, dest: "{{ out }}/x"}
      register: r
      retries: 1
      delay: 0
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.attempts | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - template: {src: missing, dest: "{{ out }}/x"}
      register: r
      failed_when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - include_vars: missing.yml
      register: r
      failed_when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - file: {path: x, nonsense: 1}
      register: r
      failed_when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
    - debug: msg={{ nope }}
      register: r
      failed_when: false
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.failed] | to_json(sort_keys=true) | quote ~ log) }}
