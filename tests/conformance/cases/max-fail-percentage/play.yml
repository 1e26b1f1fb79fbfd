- hosts: all
  gather_facts: false
  max_fail_percentage: 25
  tasks:
    - block:
        - fail: {msg: rescued}
          when: inventory_hostname != 'n4'
      rescue:
        - debug: msg={{ lookup('pipe', 'echo rescued' ~ log) }}
    - fail: {msg: one}
      when: inventory_hostname == 'n1'
    - shell: echo "at the limit" {{ log }}
      notify: h
    - block:
        - fail: {msg: two}
          when: inventory_hostname == 'n2'
        - debug: msg={{ lookup('pipe', 'echo over the limit' ~ log) }}
      always:
        - debug: msg={{ lookup('pipe', 'echo always' ~ log) }}
    - debug: msg={{ lookup('pipe', 'echo after' ~ log) }}
  handlers:
    - name: h
      debug: msg={{ lookup('pipe', 'echo handler' ~ log) }}
- hosts: all
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo next play' ~ log) }}
