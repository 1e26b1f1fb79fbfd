- name: Restart chrony
  ansible.builtin.service: {name: chrony, state: restarted}
