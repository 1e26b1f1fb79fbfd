- hosts: all
  gather_facts: false
  throttle: 1
  vars: {log: " >> {{ out }}/order"}
  tasks:
    - block:
        - fail: {msg: stop}
          when: inventory_hostname == 'n2'
        - shell: echo "body {{ inventory_hostname }}" {{ log }}
          notify: "{{ inventory_hostname }}"
      rescue:
        - shell: echo "rescue {{ inventory_hostname }}" {{ log }}
          notify: n2
      always:
        - debug:
            msg: >-
              {{ lookup('pipe', 'echo ' ~ ['always', inventory_hostname] | join(' ') | quote ~ log) }}
    - include_tasks: {file: "{{ 'b' if inventory_hostname == 'n2' else 'a' }}.yml"}
    - include_tasks: a.yml
      loop: [1, 2]
      when: inventory_hostname != 'n1'
    - include_role: {name: r}
      when: inventory_hostname == 'n3'
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ ['end', inventory_hostname] | join(' ') | quote ~ log) }}
  handlers:
    - name: n3
      debug: msg={{ lookup('pipe', 'echo handler n3' ~ log) }}
    - name: n2
      debug: msg={{ lookup('pipe', 'echo handler n2' ~ log) }}
    - name: n1
      debug: msg={{ lookup('pipe', 'echo handler n1' ~ log) }}
