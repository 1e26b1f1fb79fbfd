- name: Workers
  hosts: workers
  become: true
  tasks:
    - name: Needs
      ansible.builtin.import_tasks: tasks/needs.yml
      vars: {after: [02-control-plane]}
    - name: Node
      ansible.builtin.import_tasks: tasks/node.yml
    - name: Join
      hostwright.node.kubeadm_join:
        control_plane: "{{ groups.control_plane }}"
        node_name: "{{ inventory_hostname }}"
        labels: {node-role.kubernetes.io/worker: ""}
