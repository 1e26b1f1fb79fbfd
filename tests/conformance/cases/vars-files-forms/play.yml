- hosts: all
  gather_facts: false
  vars: {which: b, v: play}
  vars_files: [a.yml, "{{ which }}.yml", [none.yml, c.yml, a.yml], ["{{ inventory_hostname }}.yml", empty.yml], "{{ next }}", "{{ late }}.yml"]
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [v, c, h | default('-'), chained, l | default('-')] | to_json(sort_keys=true) | quote ~ log) }}
    - set_fact: late=late
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [l | default('-'), hostvars[inventory_hostname].v is defined] | to_json(sort_keys=true) | quote ~ log) }}
- hosts: all
  gather_facts: false
  vars_files: a.yml
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [v] | to_json(sort_keys=true) | quote ~ log) }}
