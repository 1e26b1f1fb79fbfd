- hosts: all
  gather_facts: true
  gather_subset: ['!all', '!min', env, local]
  fact_path: "{{ playbook_dir }}/facts"
  vars: {ansible_env: play}
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_env, ansible_facts.env.TZ, ansible_local, ansible_facts.ansible_local, module_setup, ansible_facts.module_setup] | to_json(sort_keys=true) | quote ~ log) }}
    - setup: {filter: ansible_system}
      register: r
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_system, r.ansible_facts | sort, ansible_facts.env is defined, hostvars.n1.ansible_system, hostvars.n1.ansible_facts.system] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: ansible_system=mine
    - gather_facts: {gather_subset: ['!all', '!min', platform]}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_system, ansible_facts.system] | to_json(sort_keys=true) | quote ~ log) }}
- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_env.TZ] | to_json(sort_keys=true) | quote ~ log) }}
