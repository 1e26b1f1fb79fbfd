- name: RAID 5
  hostwright.node.raid: {devices: "{{ nfs_disks }}", level: 5, mountpoint: "{{ nfs_folder }}"}
  when: nfs_disks | length > 0
- name: Folder to export
  ansible.builtin.file: {path: "{{ nfs_folder }}", state: directory, mode: "0755"}
- name: Install the NFS server
  ansible.builtin.apt: {name: nfs-kernel-server}
- name: Export
  ansible.builtin.lineinfile:
    path: /etc/exports
    create: true
    mode: "0644"
    regexp: '^{{ nfs_folder | regex_escape }}\s'
    # With `mountpoint`, an array that is missing is not exported as an empty folder.
    line: "{{ nfs_folder }} {{ lan_network }}(rw,no_subtree_check,no_root_squash{{ ',mountpoint' if nfs_disks else '' }})"
  notify: Read the exports
- name: Start the NFS server
  ansible.builtin.service: {name: nfs-server, state: started, enabled: true}
  tags: [nfsd]
