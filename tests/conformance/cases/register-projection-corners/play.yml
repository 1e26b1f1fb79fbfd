- hosts: all
  gather_facts: false
  tasks:
    - set_fact: {replaced: old}
    - debug: {msg: a}
      register: {bad: _task.result.nope, replaced: nowhere.x, good: _task.result.msg}
      ignore_errors: true
    - debug: {msg: a}
      when: false
      register: {output: _task.result.stdout}
      ignore_errors: true
    - debug: {msg: "{{ _task.loop_result.results | length }} {{ _task.result.msg | d('first') }} {{ previous | d('-') }}"}
      loop: [5, 6]
      register: {previous: _task.result.item | d(0), said: _task.loop_result.results | map(attribute='msg'), last: item}
    - command: echo {{ item }}
      loop: [1, 2, 3]
      changed_when: _task.loop_result.results | length == 2
      loop_control: {break_when: _task.result.stdout == '2'}
      register: broken_off
    - command: echo unregistered
      failed_when: _task.result.stdout != 'unregistered'
    - shell: echo >>{{ out }}/attempts; wc -l <{{ out }}/attempts
      register: {count: _task.result.stdout | int}
      until: count == 2
      delay: 0
    - copy:
        dest: "{{ out }}/report"
        content: |
          {{ bad | d('undefined') }} {{ replaced | d('undefined') }} {{ good }} {{ output | d('undefined') }}
          {{ said }} {{ last }} {{ count }}
          {{ broken_off.results | map(attribute='changed_when_result') }} {{ broken_off.results | map(attribute='break_when_result') }}
