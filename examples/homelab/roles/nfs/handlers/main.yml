- name: Read the exports
  ansible.builtin.service: {name: nfs-server, state: reloaded}
  when: "'nfsd' not in ansible_skip_tags"
