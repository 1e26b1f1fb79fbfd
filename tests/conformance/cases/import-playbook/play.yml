- import_playbook: sub/one.yml
  vars: {v: import}
- name: named
  ansible.builtin.import_playbook: "{{ which | default('sub/one') }}.yml"
  when: inventory_hostname == 'n2'
- import_playbook: sub/one.yml
  tags: never
- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [v | default('-'), g | default('-'), playbook_dir | basename] | to_json(sort_keys=true) | quote ~ log) }}
