- name: Prepare the nodes
  hosts: control_plane:workers
  become: true
  gather_facts: false
  tasks:
    - name: Firewall
      hostwright.node.firewall_zone:
        name: internal
        sources: "{{ node_networks }}"
        presets: [flannel, worker, "{{ 'control_plane' if 'control_plane' in group_names else omit }}"]
    - name: Container runtime
      hostwright.node.containerd: "{{ containerd }}"
    - name: Kubelet and kubeadm
      hostwright.node.kubernetes: "{{ kubernetes }}"

- name: Make the cluster
  hosts: control_plane
  become: true
  gather_facts: false
  tasks:
    - name: Control planes
      hostwright.node.kubeadm_init: "{{ cluster }}"
    - name: Pod network
      ansible.builtin.command:
        argv: [kubectl, --kubeconfig, /etc/kubernetes/admin.conf, apply, --filename, "{{ pod_network }}"]
      run_once: true
      register: applied
      changed_when: applied.stdout_lines | reject('search', 'unchanged$') | length > 0

- name: Add the workers
  hosts: workers
  become: true
  gather_facts: false
  tasks:
    - name: Workers
      hostwright.node.kubeadm_join:
        control_plane: "{{ groups.control_plane }}"
        labels: {node-role.kubernetes.io/worker: ""}
