- hosts: all
  gather_facts: false
  vars: {svc: web}
  tasks:
    - shell: echo "task" {{ log }}
      notify: [second, restart web]
    - meta: flush_handlers
    - debug: msg={{ lookup('pipe', 'echo between' ~ log) }}
    - meta: flush_handlers
      when: inventory_hostname == 'n1'
    - shell: echo "loop {{ item }}" {{ log }}
      loop: [x, y]
      notify: "h{{ item }}"
      changed_when: item == 'x'
    - shell: echo "unchanged" {{ log }}
      changed_when: false
      notify: third
    - shell: exit 1
      ignore_errors: true
      notify: third
    - block:
        - debug: msg={{ lookup('pipe', 'echo block notify' ~ log) }}
      notify: in block
  post_tasks:
    - shell: echo "post" {{ log }}
      notify: self
  handlers:
    - name: first
      debug: msg={{ lookup('pipe', 'echo first' ~ log) }}
    - name: second
      shell: echo "second" {{ log }}
      notify: [first, third]
    - name: third
      debug: msg={{ lookup('pipe', 'echo third' ~ log) }}
    - name: restart {{ svc }}
      debug: msg={{ lookup('pipe', 'echo restart' ~ log) }}
    - name: hx
      debug: msg={{ lookup('pipe', 'echo hx' ~ log) }}
    - name: hy
      debug: msg={{ lookup('pipe', 'echo hy' ~ log) }}
    - name: "{{ nope }}"
      debug: msg={{ lookup('pipe', 'echo unknown name' ~ log) }}
    - block:
        - name: in block
          debug:
            msg: >-
              {{ lookup('pipe', 'echo ' ~ ['in block', bv] | join(' ') | quote ~ log) }}
      vars: {bv: 1}
    - name: self
      shell: echo "self" {{ log }}
      notify: first
