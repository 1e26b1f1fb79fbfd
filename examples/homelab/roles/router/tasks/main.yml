- name: The LAN's address
  ansible.builtin.copy:
    dest: /etc/systemd/network/10-lan.network
    mode: "0644"
    content: |
      [Match]
      Name={{ lan }}

      [Network]
      Address={{ lan_address }}/{{ lan_network.split('/')[1] }}
      ConfigureWithoutCarrier=yes
  notify: Reload the network
- name: Start systemd-networkd
  ansible.builtin.systemd_service: {name: systemd-networkd, state: started, enabled: true}
# It comes before forwarding, so that nothing is ever forwarded unfiltered.
- name: Firewall and NAT
  hostwright.node.nftables: {ruleset: "{{ lookup('template', 'gateway.nft.j2') }}"}
- name: Forwarding
  ansible.posix.sysctl: {name: net.ipv4.ip_forward, value: "1", sysctl_file: /etc/sysctl.d/90-router.conf, sysctl_set: true}
