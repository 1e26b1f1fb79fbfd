# The node modules that need no cluster and no kernel of their own. The host has their packages, since a preview
# cannot see past a package that is yet to come.
- hosts: all
  gather_facts: false
  tasks:
    - name: Configure containerd
      hostwright.node.containerd:
        install: false
        sandbox_image: registry.example.org/pause:3.10
        registries: {docker.io: {mirrors: ["https://mirror.example.org"]}}
    - name: Add NVIDIA's runtime
      hostwright.node.nvidia_runtime: {install: false, default: true}
    - name: Format and mount a disk
      hostwright.node.disk: {device: /dev/data, mountpoint: /srv/data}
    - name: Prepare for Longhorn
      hostwright.node.longhorn_prerequisites: {kernel_modules: [], encryption: false, iscsid_unit: iscsid.socket}
    - name: Open a port
      hostwright.node.firewall_zone: {name: public, ports: [8001/tcp]}
