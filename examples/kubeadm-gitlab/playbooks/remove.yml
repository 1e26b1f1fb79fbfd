- name: Remove
  hosts: leaving
  become: true
  # A dead host has none.
  gather_facts: false
  tasks:
    - name: Leave the cluster
      hostwright.node.kubeadm_join:
        control_plane: "{{ groups.control_plane }}"
        node_name: "{{ inventory_hostname }}"
        state: absent
        delete_options: {delete_emptydir_data: true}
