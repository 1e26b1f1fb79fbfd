# shellcheck shell=bash
# https://nvidia.github.io/libnvidia-container: the toolkit's four packages. The lab has no GPU, so the runtime is a
# stand-in that runs runc, and the CDI units do nothing. nvidia-smi, another stand-in, lies beside the repositories.

make() {
    local name tree units=/tmp/nvidia-container-toolkit-base/usr/lib/systemd/system
    local debs rpms
    debs=stable/deb/$(dpkg --print-architecture) rpms=stable/rpm/$(uname -m)
    printf '#!/bin/sh\nexec runc "$@"\n' | install -D /dev/stdin /tmp/nvidia-container-toolkit-base/usr/bin/nvidia-container-runtime
    mkdir -p $units
    printf '[Path]\nPathChanged=/usr/bin/nvidia-ctk\n[Install]\nWantedBy=multi-user.target\n' >$units/nvidia-cdi-refresh.path
    printf '[Service]\nType=oneshot\nExecStart=true\n[Install]\nWantedBy=multi-user.target\n' >$units/nvidia-cdi-refresh.service
    for name in nvidia-container-toolkit{,-base} libnvidia-container{-tools,1}; do
        tree=/tmp/$name
        install -D -m 644 /dev/null "$tree/usr/share/$name/empty"
        deb "$debs" "$name" 1.18.1-1 "$tree"
        rpm_of "$rpms" "$name" 1.18.1-1 "$tree"
    done
    index_debs "$debs"
    # As at NVIDIA, only the index is signed.
    createrepo_c -q "$rpms"
    gpg -q --batch -u lab@ --armor --detach-sign "$rpms/repodata/repomd.xml"
    key gpgkey
    printf '#!/bin/sh\necho "0, GPU-00000000-0000-0000-0000-000000000001, 570.86.15, 23034, NVIDIA L4"\n' | install /dev/stdin nvidia-smi
}
