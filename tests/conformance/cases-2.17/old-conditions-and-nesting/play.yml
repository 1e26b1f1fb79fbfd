- hosts: all
  gather_facts: false
  ignore_errors: true
  vars: {text: "false", empty: "", l: [1], name: l, expression: 1 > 2, n: 5, file: data}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['text'] | join(' ') | quote ~ log) }}
      when: text
    - debug: msg={{ lookup('pipe', 'echo empty' ~ log) }}
      when: empty
    - debug: msg={{ lookup('pipe', 'echo length' ~ log) }}
      when: l | length
    - debug: msg={{ lookup('pipe', 'echo search' ~ log) }}
      when: text | regex_search('x')
    - debug: msg={{ lookup('pipe', 'echo default' ~ log) }}
      when: nope | default('false')
    - debug: msg={{ lookup('pipe', 'echo braces' ~ log) }}
      when: "{{ n > 1 }}"
    - debug: msg={{ lookup('pipe', 'echo expression' ~ log) }}
      when: "{{ expression }}"
    - debug: msg={{ lookup('pipe', 'echo inside' ~ log) }}
      when: "{{ n }} > 1"
    - debug: msg={{ lookup('pipe', 'echo named' ~ log) }}
      when: "{{ name }} is defined"
    - debug: msg={{ lookup('pipe', 'echo blank' ~ log) }}
      when: ""
    - shell: echo "changed" {{ log }}
      changed_when: empty
      failed_when: l | length - 1
    - assert: {that: ["{{ n }} == 5", l, "'{{ text }}' == 'false'"]}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [lookup('file', '{{ file }}.txt'), lookup('vars', '{{ name }}')] | to_json(sort_keys=true) | quote ~ log) }}
    - assert: {that: ["ansible_version.full is version('2.19.0', '<')"]}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_version.minor] | to_json(sort_keys=true) | quote ~ log) }}
