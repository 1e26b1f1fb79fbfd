all:
  children:
    control_plane:
      hosts:
        cp1: {ansible_host: 192.0.2.11}
        cp2: {ansible_host: 192.0.2.12}
        cp3: {ansible_host: 192.0.2.13}
    workers:
      hosts:
        worker1: {ansible_host: 192.0.2.21}
  vars:
    node_networks: [192.0.2.0/24]
    containerd: {sandbox_image: "registry.k8s.io/pause:3.10.1"}
    kubernetes: {version: "1.34"}
    cluster: {endpoint: api.example.org}
    pod_network: https://github.com/flannel-io/flannel/releases/download/v0.26.1/kube-flannel.yml
