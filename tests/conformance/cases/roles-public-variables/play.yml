- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [i | default('-'), late | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - include_role: {name: late, public: true}
      when: inventory_hostname == 'n2'
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [late | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - import_role: {name: imported}
      when: false
      vars: {given: 1}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [given | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - import_role: {name: hidden, public: false}
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [h | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - include_tasks: t.yml
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [nested | default('-'), dep | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [late | default('-'), i | default('-'), from_role] | to_json(sort_keys=true) | quote ~ log) }}
