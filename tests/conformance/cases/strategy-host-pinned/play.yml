- hosts: all
  gather_facts: false
  strategy: host_pinned
  tasks:
    - shell: echo {{ inventory_hostname }} a >> {{ out }}/order
    - shell: echo {{ inventory_hostname }} b {{ ansible_forks }} >> {{ out }}/order
