- name: Folder for dnsmasq's settings
  ansible.builtin.file: {path: /etc/dnsmasq.d, state: directory, mode: "0755"}
# It comes first, or else the package's first start would fight systemd-resolved for port 53.
- name: Leases and names
  ansible.builtin.template: {src: lan.conf.j2, dest: /etc/dnsmasq.d/lan.conf, mode: "0644"}
  notify: Restart dnsmasq
- name: Install dnsmasq
  ansible.builtin.apt: {name: dnsmasq}
- name: Start dnsmasq
  ansible.builtin.service: {name: dnsmasq, state: started, enabled: true}
