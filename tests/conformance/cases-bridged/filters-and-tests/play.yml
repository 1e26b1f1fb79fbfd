- hosts: all
  gather_facts: false
  roles: [r]
  vars:
    inner: "{{ 'x' | wrap }}"
  tasks:
    - debug: {msg: "{{ 'this' | refuse }}"}
      register: refused
      ignore_errors: true
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ inner | wrap('(', right=')') }} {{ ['a', 'é'] | map('wrap') | join }} {{ 'inner' | variable_named }}
          {{ [1, 1.5, true, none, 'a', [], {}] | kinds }} {{ 3 | counted | list }} {{ ['a', 'bb'] | keyed }}
          {{ '2020-02-28 10:00:00' | to_datetime | next_day }} {{ '6 * 7' | braces }}
          {{ '/a/b' | basename }} {{ '/a/b' | ansible.builtin.basename }} {{ nowhere | wrap | default('undefined') }}
          {{ ['a', 'abc'] | select('longer_than', 1) | list }} {{ 'wrap' is filter }} {{ 'nothing' is filter }}
          {{ 'refused this' in refused.msg }}

          {{ (2 | hours).total_seconds() }} {{ '%s-%s' % (1 | pair) }} {{ '10.0.0.1' | address | string }}
          {{ {'a': 1} | only_a }} {{ {'a': nowhere} | only_a | default('undefined') }}
