# The example's variables for a cluster of k8s.sh. Nothing here says what is installed already.
web: http://10.77.0.1:8880/web/
kubectl_version: 1.34.3
manager_packages: []
node_networks: [10.77.0.0/24]
containerd: {mirror: "http://ctl:8880/mirror/docker", sandbox_image: "lab.invalid/pause:3.10.1"}
kubernetes: {version: "1.34", mirror: "http://ctl:8880/mirror/kubernetes"}
nvidia_runtime: {default: true, mirror: "http://ctl:8880/mirror/nvidia"}
longhorn_prerequisites: {kernel_modules: [], encryption: false, iscsid_unit: iscsid.socket}
reboot_check: test ! -e /run/reboot-required
drain_seconds: 60
