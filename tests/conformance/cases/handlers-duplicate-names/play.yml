- hosts: all
  gather_facts: false
  roles: [a, b]
  tasks:
    - meta: flush_handlers
    - shell: echo "qualified" {{ log }}
      notify: ["a : same", "b : same"]
    - meta: flush_handlers
    - shell: echo "twice in one file" {{ log }}
      notify: [twice, shadow]
    - meta: flush_handlers
    - shell: echo "topic" {{ log }}
      notify: topic
    - meta: flush_handlers
    - include_role: {name: c}
    - shell: echo "after include" {{ log }}
      notify: [shadow, same]
  handlers:
    - name: twice
      debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
    - name: twice
      debug: msg={{ lookup('pipe', 'echo second' ~ log) }}
    - name: shadow
      debug: msg={{ lookup('pipe', 'echo play shadow' ~ log) }}
    - name: l
      debug: msg={{ lookup('pipe', 'echo listener 1' ~ log) }}
      listen: topic
    - name: l
      debug: msg={{ lookup('pipe', 'echo listener 2' ~ log) }}
      listen: topic
    - debug: msg={{ lookup('pipe', 'echo nameless 1' ~ log) }}
      listen: [topic]
    - debug: msg={{ lookup('pipe', 'echo nameless 2' ~ log) }}
      listen: [topic]
    - name: topic
      debug: msg={{ lookup('pipe', 'echo named as topic' ~ log) }}
