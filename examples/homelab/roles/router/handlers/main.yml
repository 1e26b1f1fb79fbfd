- name: Reload the network
  ansible.builtin.command: networkctl reload
  changed_when: true
