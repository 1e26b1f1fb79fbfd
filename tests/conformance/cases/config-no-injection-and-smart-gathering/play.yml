- hosts: all
  gather_subset: ['!all', '!min', env]
  tasks:
    - set_fact: {c: 1, cacheable: true}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_env is defined, ansible_facts.env.TZ, c, ansible_facts.c] | to_json(sort_keys=true) | quote ~ log) }}
- hosts: all
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_facts.system is defined] | to_json(sort_keys=true) | quote ~ log) }}
- hosts: all
  gather_facts: true
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_facts.system is defined] | to_json(sort_keys=true) | quote ~ log) }}
