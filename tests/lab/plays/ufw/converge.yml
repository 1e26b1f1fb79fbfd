- hosts: all
  gather_facts: false
  tasks:
    - community.general.ufw: {state: enabled, rule: allow, port: 22, proto: tcp, comment: the way in}
    - community.general.ufw: {default: allow, direction: routed, logging: medium}
