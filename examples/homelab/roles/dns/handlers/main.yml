- name: Restart dnsmasq
  ansible.builtin.service: {name: dnsmasq, state: restarted}
