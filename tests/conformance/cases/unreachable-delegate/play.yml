- hosts: n*
  gather_facts: false
  tasks:
    - shell: echo "ignored" {{ log }}
      delegate_to: down
      ignore_unreachable: true
    - shell: echo "lost" {{ log }}
      delegate_to: down
      when: inventory_hostname == 'n1'
    - shell: echo "after" {{ log }}
