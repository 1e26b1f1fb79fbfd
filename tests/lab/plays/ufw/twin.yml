- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - community.general.ufw: "{{ item }}"
      loop:
        - {rule: allow, port: 22, proto: tcp, comment: the way in}
        - {rule: allow, port: 22, proto: tcp, comment: the way in}
        - {state: enabled, policy: reject, logging: medium}
        - {state: enabled, policy: reject, logging: medium}
        - {rule: limit, name: OpenSSH, src: 10.5.0.0/16, log: true}
        - {rule: deny, direction: out, interface: eth9, to_ip: 10.6.0.1, port: "1000:1010", proto: udp, insert: 0, insert_relative_to: first-ipv4}
        - {rule: allow, route: true, interface_in: eth8, interface_out: eth9, from_ip: "fd00::/8", from_port: 53, insert: 0, insert_relative_to: last-ipv6}
        - {rule: reject, port: 25, insert: 99}
        - {rule: reject, port: 25, delete: true}
        - {rule: reject, port: 25, delete: true}
        - {rule: allow, port: nothing}
        - {logging: false}
        - {state: reloaded}
        - {state: disabled}
        - {state: disabled}
      register: done
    - {import_tasks: ../record.yml, vars: {skip: [commands], show: "ufw show added"}}
