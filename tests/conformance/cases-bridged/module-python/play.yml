- hosts: all
  gather_facts: false
  roles: [r]
  module_defaults:
    note: {text: by default}
  tasks:
    - note: path={{ out }}/a words=first text={{ omit }}
      environment: {COLOUR: red}
      diff: true
      register: a
      notify: h
    - note: {path: "{{ out }}/{{ item }}"}
      loop: [b, c]
      register: b
    - note: {path: "{{ out }}/d", text: fail}
      register: d
      ignore_errors: true
    - note: {path: "{{ out }}/e", unknown: 1}
      register: e
      ignore_errors: true
    - blind: {path: "{{ out }}/blind"}
      register: blind
    - blind: {crash: true}
      check_mode: false
      register: crashed
      ignore_errors: true
    - action: "{{ 'no' ~ 'te' }} path={{ out }}/f"
      no_log: true
    - copy:
        dest: "{{ out }}/report-{{ ansible_check_mode }}"
        content: |
          {{ a | dict2items | rejectattr('key', 'in', ['ansible_parsed']) | items2dict | to_json(sort_keys=true) }}
          {{ b.results | map(attribute='calls') }} {{ b.results | map(attribute='colour') }}
          {{ last_note }} {{ ansible_facts.last_note }}
          {{ d.msg }} {{ d.code }} {{ d.changed }} {{ e.failed }} {{ blind is skipped }} {{ crashed.failed }}
          {{ typed.data | to_json(sort_keys=true) }}
      check_mode: false
  handlers:
    - name: h
      note: {path: "{{ out }}/handled"}
