- hosts: all
  gather_facts: false
  vars: {more: {B: var}}
  environment: {A: play, B: play, N: 1, T: true}
  tasks:
    - block:
        - shell: echo $A $B $C $N $T "$L" "[$E]" "[${O-unset}]" {{ log }}
          environment: [{C: "a b'c"}, "{{ more }}", {L: [1, a], E: null, O: "{{ omit }}"}]
        - include_tasks: {file: t.yml, apply: {environment: {B: apply}}}
      environment: {A: block}
    - shell: echo $A {{ log }}
      environment: {A: "{{ item }}"}
      loop: [x]
    - shell: echo $A {{ log }}
      environment: "{{ nope | default({}) }}"
    - shell: echo undefined {{ log }}
      environment: {A: "{{ nope }}"}
      ignore_errors: true
    - shell: echo text {{ log }}
      environment: text
      ignore_errors: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('env', 'A')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [environment] | to_json(sort_keys=true) | quote ~ log) }}
      ignore_errors: true
