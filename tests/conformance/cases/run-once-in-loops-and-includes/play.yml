- hosts: all
  gather_facts: false
  tasks:
    - include_tasks: t.yml
      vars: {v: "{{ inventory_hostname }}"}
    - include_tasks: t.yml
      loop: ["{{ inventory_hostname }}"]
      vars: {v: looped}
    - include_role: {name: r}
      run_once: true
    - include_role: {name: r, apply: {run_once: true}}
    - include_role: {name: r, apply: {delegate_to: localhost}}
    - debug: msg={{ item }}
      loop: "{{ ansible_play_hosts }}"
      run_once: true
      register: r
      delegate_to: "{{ item }}"
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [r.results | map(attribute='msg')] | to_json(sort_keys=true) | quote ~ log) }}
    - meta: end_host
      when: inventory_hostname == 'n1'
    - debug: msg={{ lookup('pipe', 'echo once after end_host' ~ log) }}
      run_once: true
