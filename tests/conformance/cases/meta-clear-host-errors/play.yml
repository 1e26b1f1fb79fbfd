- hosts: all
  gather_facts: false
  tasks:
    - fail: {msg: stop}
      when: inventory_hostname == 'n1'
    - shell: "true"
    - meta: clear_host_errors
    - debug:
      changed_when: true
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_play_hosts] | to_json(sort_keys=true) | quote ~ log) }}
      when: inventory_hostname == 'n2'
- hosts: all
  gather_facts: false
  tasks:
    - debug:
