# What examples/kubeadm-gitlab needs in the lab. ../cluster/vars.yml gives the reasons for the nodes' settings.
web: http://10.77.0.1:8880/web/
gitlab_url: https://10.77.0.1:8929
kubectl_version: 1.34.3
# rpm knows nothing of the hosts' own programs.
manager_packages: []
timezone: Europe/Oslo
node_networks: [10.77.0.0/24]
containerd:
  mirror: http://ctl:8880/mirror/docker
  sandbox_image: registry.k8s.io/pause:3.10.1
  registries:
    registry.k8s.io: &images {mirrors: ["http://ctl:5000"]}
    docker.io: *images
    ghcr.io: *images
    quay.io: *images
  settings: {cri: {restrict_oom_score_adj: true, cni: {bin_dir: /opt/cni/bin}}}
kubernetes: {version: "1.34", mirror: "http://ctl:8880/mirror/kubernetes"}
kubeadm:
  configuration:
    - {kind: InitConfiguration, skipPhases: [addon/coredns]}
    - {kind: ClusterConfiguration, etcd: {local: {imageTag: 3.5.16-0}}}
    - kind: KubeletConfiguration
      imageGCHighThresholdPercent: 100
      evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
    - {kind: KubeProxyConfiguration, conntrack: {maxPerCore: 0}}
reboot_check: test ! -e /run/reboot-required
nvidia_runtime: {default: true, mirror: "http://ctl:8880/mirror/nvidia"}
longhorn_prerequisites: {kernel_modules: [], encryption: false, iscsid_unit: iscsid.socket}
