- hosts: all
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ lookup('pipe', 'echo ' ~ [ansible_play_hosts_all | join(','), groups.all | length, query('inventory_hostnames', 'all') | length] | join(' ') | quote ~ log) }}
    - shell: echo "delegated" {{ log }}
      delegate_to: n4
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo outside the limit' ~ log) }}
- hosts: n4
  gather_facts: false
  tasks:
    - debug: msg={{ lookup('pipe', 'echo outside the limit' ~ log) }}
