- hosts: "{{ target }}"
  gather_facts: "{{ gather | default(false) }}"
  become: "{{ false }}"
  vars: {tolerant: yes}
  ignore_errors: "{{ tolerant }}"
  tasks:
    - fail: {msg: ignored}
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ [ansible_play_name] | join(' ') | quote ~ log) }}
- hosts: ["{{ groups.nodes | last }}", n1]
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ [ansible_play_hosts | join(',')] | join(' ') | quote ~ log) }}
- hosts: "{{ groups.nodes[1:] }}"
  gather_facts: false
  run_once: true
  tasks:
    - debug: msg={{ lookup('pipe', 'echo once' ~ log) }}
- hosts: all
  gather_facts: false
- hosts: nodes[0]
  gather_facts: false
  name:
  vars:
  roles:
  handlers:
  tasks:
- hosts: localhost
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [inventory_hostname, ansible_connection, group_names, groups.all] | to_json(sort_keys=true) | quote ~ log) }}
