# What every node needs. Each module owns only its own rules and keys, so other playbooks' stay.
- name: Firewall
  hostwright.node.firewall_zone:
    name: internal
    sources: "{{ node_networks }}"
    # The pod network's preset also trusts its interfaces.
    presets: ["{{ pod_network }}", worker, "{{ 'control_plane' if 'control_plane' in group_names else omit }}"]
- name: Container runtime
  hostwright.node.containerd: "{{ containerd }}"
- name: Kubelet and kubeadm
  hostwright.node.kubernetes: "{{ kubernetes }}"
