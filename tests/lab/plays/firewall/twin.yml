- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - iptables: "{{ item }}"
      loop:
        - {chain: INPUT, protocol: tcp, destination_port: 80, ctstate: [NEW, RELATED], jump: ACCEPT, comment: a web server}
        - {chain: INPUT, protocol: tcp, destination_port: 80, ctstate: [NEW, RELATED], jump: ACCEPT, comment: a web server}
        - {chain: INPUT, source: "!10.0.0.0/8", in_interface: eth9, reject_with: icmp-port-unreachable, action: insert, rule_num: 1}
        - {chain: INPUT, protocol: tcp, destination_ports: ["81", "90:95"], syn: negate, limit: 5/s, limit_burst: 9, log_prefix: "x: ", log_level: info}
        - {chain: OUTPUT, protocol: tcp, tcp_flags: {flags: [ALL], flags_set: [ACK, RST]}, uid_owner: "!5", gid_owner: 6, jump: RETURN, wait: 2}
        - {chain: FORWARD, src_range: 10.1.0.1-10.1.0.9, match: [state], ctstate: NEW, jump: DROP}
        - {chain: INPUT, protocol: icmp, icmp_type: echo-request, jump: ACCEPT}
        - {chain: INPUT, protocol: udp, source_port: 53, jump: ACCEPT, ip_version: both}
        - {chain: PREROUTING, table: nat, protocol: tcp, match: tcp, destination_port: 81, jump: REDIRECT, to_ports: 8081}
        - {chain: POSTROUTING, table: nat, out_interface: eth9, jump: SNAT, to_source: 10.9.0.1}
        - {chain: OUTPUT, table: mangle, destination: 10.9.0.0/24, jump: DSCP, set_dscp_mark: 8}
        - {chain: OWN, chain_management: true}
        - {chain: OWN, chain_management: true}
        - {chain: FORWARD, goto: OWN, state: absent}
        - {chain: OTHER, jump: DROP}
        - {chain: OWN, chain_management: true, state: absent}
        - {chain: FORWARD, policy: DROP}
        - {chain: FORWARD, policy: DROP, numeric: true}
        - {chain: INPUT, protocol: udp, source_port: 53, jump: ACCEPT, state: absent}
        - {table: mangle, flush: true}
      register: done
    - {import_tasks: ../record.yml, vars: {show: "{ iptables-save; ip6tables-save; } | grep -v '^#' | sed 's/ \\[.*//'"}}

    - ansible.posix.firewalld: "{{ item }}"
      loop:
        - {port: 81/tcp, state: enabled, permanent: true, offline: true, immediate: true}
        - {port: 81/tcp, state: enabled, permanent: true, offline: true}
        - {service: https, state: enabled, permanent: true, offline: true, zone: work}
        - {port: 82/tcp, state: enabled}
        - {zone: own, state: present, permanent: true, offline: true}
      register: done
    - import_tasks: ../record.yml
    - service: {name: firewalld, state: started}
    - ansible.posix.firewalld: "{{ item }}"
      loop:
        - {port: 10000-10999/udp, state: enabled, permanent: true, immediate: true}
        - {port: 81/tcp, state: disabled}
        - {port: 81, state: enabled}
        - {service: http, state: enabled, permanent: true}
        - {service: dns, state: enabled, timeout: 600}
        - {service: nothing, state: enabled}
        - {protocol: ospf, state: enabled, permanent: true, immediate: true}
        - {source: 10.42.0.0/16, zone: trusted, state: enabled, permanent: true, immediate: true}
        - {interface: cni0, zone: work, state: enabled, permanent: true, immediate: true}
        - {interface: cni0, zone: trusted, state: enabled, permanent: true, immediate: true}
        - {rich_rule: 'rule family=ipv4 source address=10.1.0.0/16 service name=ftp accept', state: enabled, permanent: true, immediate: true}
        - {rich_rule: 'rule family="ipv4" source address="10.1.0.0/16" service name="ftp" accept', state: enabled}
        - {masquerade: true, state: enabled, zone: own, permanent: true, immediate: true}
        - {masquerade: false, state: enabled, zone: own}
        - {forward: true, state: enabled, zone: trusted, permanent: true}
        - {forward: true, state: enabled, zone: work}
        - {icmp_block: echo-request, state: enabled, zone: own, permanent: true}
        - {icmp_block_inversion: true, state: enabled, zone: own, permanent: true}
        - {port_forward: [{port: 80, proto: tcp, toport: 8080, toaddr: 10.1.0.1}], state: enabled, zone: own, permanent: true, immediate: true}
        - {target: DROP, zone: own, state: present, permanent: true}
        - {target: DROP, zone: own, state: enabled, permanent: true}
        - {target: DROP, zone: own, state: enabled}
        - {zone: brief, state: present, permanent: true}
        - {zone: brief, state: absent, permanent: true}
        - {zone: brief, state: present}
        - {port: 83/tcp, state: present}
        - {port: 83/tcp, state: enabled, zone: nothing}
      register: done
    - import_tasks: ../record.yml
      vars: {show: "for z in public own work trusted; do firewall-cmd --info-zone=$z; firewall-cmd --permanent --info-zone=$z; done"}
    - service: {name: firewalld, state: stopped}
