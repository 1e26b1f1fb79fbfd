wan: eth0
lan: eth1
lan_address: 198.51.100.1
lan_network: 198.51.100.0/24
dhcp_range: [198.51.100.150, 198.51.100.199]
upstream_dns: [192.0.2.1]
domain: lab.example
# MetalLB hands these out. Traefik has the first, and every name under apps.lab.example leads there.
ingress_address: 198.51.100.200
balancer_range: 198.51.100.200-198.51.100.219

# With no disks, the export is an ordinary folder.
nfs_disks: []
nfs_folder: /srv/nfs

cluster_name: home
# Where `talhelper genconfig` has written.
clusterconfig: "{{ playbook_dir }}/clusterconfig"
kubeconfig: "{{ clusterconfig }}/kubeconfig"
snapshots_kept: 8

web: https://
talosctl_url: "{{ web }}github.com/siderolabs/talos/releases/download/v1.12.6"
charts:
  metallb: {version: 0.15.2, namespace: metallb-system, from: "{{ web }}metallb.github.io/metallb"}
  traefik: {version: 32.1.0, namespace: traefik, from: "{{ web }}traefik.github.io/charts"}
  argo-cd: {version: 8.5.0, namespace: argocd, from: "{{ web }}argoproj.github.io/argo-helm"}
# Argo CD installs the rest from here, the NFS provisioner too. `apps_token` comes from secrets.sops.yml.
apps_repository: https://git.example.com/home/apps.git
