- hosts: all
  gather_facts: false
  vars: {secret: hidden}
  tasks:
    - command: cat braces
      register: r
    - set_fact: {copy: "{{ r.stdout }}", listed: ["{{ r.stdout }}"]}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [copy, listed, hostvars.n1.copy, copy | upper, lookup('vars', 'copy')] | to_json(sort_keys=true) | quote ~ log) }}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [item] | to_json(sort_keys=true) | quote ~ log) }}
      with_items: "{{ r.stdout_lines }}"
    - include_tasks: t.yml
      vars: {given: "{{ copy }}"}
      loop: "{{ listed }}"
    - add_host: {name: h, v: "{{ copy }}"}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [hostvars.h.v] | to_json(sort_keys=true) | quote ~ log) }}
    - copy: content={{ copy }} dest={{ out }}/copy
    - template: src=t.j2 dest={{ out }}/template
    - shell: echo "$V" {{ log }}
      environment: {V: "{{ copy }}"}
