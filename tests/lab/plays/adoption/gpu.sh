#!/bin/sh -e
# What `nvidia-ctk runtime configure --set-as-default --cdi.enabled` leaves, going by its documentation, from 1.18.1.
install /share/mirror/nvidia/nvidia-smi /usr/bin/
printf '#!/bin/sh\nexec runc "$@"\n' | install /dev/stdin /usr/bin/nvidia-container-runtime
cd /etc/containerd
mkdir conf.d
sed 's/^  sandbox_image.*/&\n  enable_cdi = true/' config.toml - >conf.d/99-nvidia.toml <<'END'
[plugins."io.containerd.grpc.v1.cri".containerd]
  default_runtime_name = "nvidia"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
  runtime_type = "io.containerd.runc.v2"
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia.options]
    BinaryName = "/usr/bin/nvidia-container-runtime"
    SystemdCgroup = true
END
sed -i '1i imports = ["/etc/containerd/conf.d/*.toml"]' config.toml
systemctl restart containerd
