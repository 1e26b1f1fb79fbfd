# What examples/closed-network needs in the lab. kubespray.sh adds the checksums of its mirror.
files_mirror: http://ctl:8880/mirror/kubespray/files
apt_mirror: {uris: "http://ctl:8880/mirror/kubespray/apt", suites: [noble], components: [main], signed_by: /share/keys/lab.gpg}
image_mirror: http://ctl:5000
upstream_dns_servers: [10.77.0.1]

# The programs and images that the lab has.
kube_version: 1.33.4
containerd_version: 2.1.0
etcd_version: 3.5.16
coredns_version: 1.8.4
kube_network_plugin: cni
kube_proxy_mode: iptables
enable_nodelocaldns: false
enable_dns_autoscaler: false
loadbalancer_apiserver_localhost: false

# The hosts share this machine's kernel and disk, and lack CAP_SYS_RESOURCE.
kube_proxy_conntrack_max_per_core: 0
containerd_extra_runtime_args: {restrict_oom_score_adj: true}
containerd_base_runtime_spec_rlimit_nofile: 4096
containerd_disable_apparmor: true
kubelet_config_extra_args:
  imageGCHighThresholdPercent: 100
  evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
