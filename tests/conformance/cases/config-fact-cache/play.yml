- hosts: all
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [kept | default('-'), lost | default('-'), ansible_facts.kept | default('-'), ansible_env is defined, shadowed] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: {kept: {a: [1]}, shadowed: cached, cacheable: true}
    - set_fact: {lost: 1}
    - setup: {gather_subset: ['!all', '!min', env]}
    - meta: clear_facts
      when: false
  vars: {shadowed: play}
