- name: Install chrony
  ansible.builtin.apt: {name: chrony}
- name: Serve the LAN, also while the line is down
  ansible.builtin.copy:
    dest: /etc/chrony/conf.d/lan.conf
    mode: "0644"
    content: |
      allow {{ lan_network }}
      local stratum 10
  notify: Restart chrony
- name: Start chrony
  ansible.builtin.service: {name: chrony, state: started, enabled: true}
