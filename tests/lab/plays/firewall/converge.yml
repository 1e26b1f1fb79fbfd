- hosts: all
  gather_facts: false
  tasks:
    - ansible.posix.firewalld: "{{ item | combine({'permanent': true, 'immediate': true}) }}"
      loop:
        - {port: 10000-10999/udp, state: enabled}
        - {service: dhcpv6-client, state: disabled}
        - {interface: cni0, zone: trusted, state: enabled}
        - {rich_rule: rule family=ipv4 source address=10.1.0.0/16 service name=ftp accept, state: enabled}
        - {masquerade: true, state: enabled}
    - ansible.posix.firewalld: {zone: own, state: present, permanent: true}
    - iptables: {chain: OWN, chain_management: true, source: "!10.0.0.0/8", jump: DROP, comment: "it's \"ours\""}
    - iptables: {chain: FORWARD, policy: DROP, ip_version: both}
