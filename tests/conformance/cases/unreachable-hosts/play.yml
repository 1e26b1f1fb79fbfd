- hosts: all
  gather_facts: false
  tasks:
    - debug: msg=needs-no-connection
    - ping:
      ignore_unreachable: true
      register: r
    - shell: "true"
      ignore_unreachable: true
      loop: [1, 2]
      register: l
    - block:
        - shell: echo "body" {{ log }}
          ignore_errors: true
      rescue:
        - debug:
      always:
        - debug:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_play_hosts, ansible_play_hosts_all, hostvars.down.r is unreachable, (hostvars.down.r | reject('in', noise) | sort), (hostvars.down.l | reject('in', noise) | sort), hostvars.down.l.msg, hostvars.down.l.results | length] | to_json(sort_keys=true) | quote ~ log) }}
    - fail: {msg: too}
      when: inventory_hostname == 'n2'
- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', show ~ [ansible_play_hosts, ansible_play_hosts_all] | to_json(sort_keys=true) | quote ~ log) }}
