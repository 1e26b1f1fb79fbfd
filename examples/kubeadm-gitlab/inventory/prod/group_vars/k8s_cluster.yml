# These reach the zone `internal`: the nodes, the managers, and whoever uses Traefik's ports.
node_networks: [192.0.2.0/24]
# Or calico. A cluster that has another keeps it.
pod_network: flannel

# The arguments of the hostwright.node modules.
containerd: {sandbox_image: "registry.k8s.io/pause:3.10"}
kubernetes: {version: "1.33"}
# For `upgrade`. Give it the next `version` first, and `kubernetes` the same once that has run.
upgrade: {batch: 1, delete_options: {delete_emptydir_data: true}}
kubeadm:
  pod_subnet: 10.244.0.0/16
  service_subnet: 10.96.0.0/12
nvidia_runtime: {default: true}
longhorn_prerequisites: {}

# Exits with 1 if the host needs a reboot. On Ubuntu: test ! -e /run/reboot-required
reboot_check: dnf needs-restarting --reboothint
drain_seconds: 600

# Both are set for each host, in hosts.yml.
longhorn_disks: []
model_storage_devices: []
model_storage: {name: md1, level: 1, size: 1000GB, mountpoint: /srv/models}
