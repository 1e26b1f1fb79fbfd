# What examples/cluster needs in the lab.
node_networks: [10.77.0.0/24]
pod_network: /share/pod-network.yml
containerd:
  mirror: http://ctl:8880/mirror/docker
  sandbox_image: registry.k8s.io/pause:3.10.1
  registries: {registry.k8s.io: {mirrors: ["http://ctl:5000"]}}
  # The first is for machines without CAP_SYS_RESOURCE.
  settings: {cri: {restrict_oom_score_adj: true, cni: {bin_dir: /opt/cni/bin}}}
kubernetes: {version: "1.34", mirror: "http://ctl:8880/mirror/kubernetes"}
cluster:
  endpoint: 10.77.0.11
  cert_sans: "{{ more_names | default([]) }}"
  configuration:
    # The lab's CoreDNS cannot read the settings that this kubeadm writes.
    - {kind: InitConfiguration, skipPhases: [addon/coredns]}
    - {kind: ClusterConfiguration, etcd: {local: {imageTag: 3.5.16-0}}}
    # The disk is shared with this machine.
    - kind: KubeletConfiguration
      imageGCHighThresholdPercent: 100
      evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
    # Or else this privileged pod sets this machine's own conntrack sizes.
    - {kind: KubeProxyConfiguration, conntrack: {maxPerCore: 0}}
