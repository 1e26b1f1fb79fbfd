- hosts: down,n*
  gather_facts: false
  max_fail_percentage: 0
  serial: 2
  tasks:
    - shell: echo "first" {{ log }}
    - fail: {msg: stop}
      when: inventory_hostname == 'n3'
    - shell: echo "second" {{ log }}
