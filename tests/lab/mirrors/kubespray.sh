# shellcheck shell=bash
# What examples/closed-network downloads: packages in apt/, releases in files/, and kubespray's checksums for them.

gather() {
    "$HERE/k8s.sh" older
    "$HERE/k8s.sh" gitops
    ALONE=1 SUITE=forky "$HERE/repo.sh" gathered/kubespray containerd
    ALONE=1 "$HERE/repo.sh" gathered/kubespray etcd-server etcd-client
    "$HERE/repo.sh" gathered/kubespray-apt apparmor apt-transport-https bash-completion conntrack curl e2fsprogs ebtables \
        ipset iputils-ping python3-apt python3-debian rsync socat unzip xfsprogs
} >/dev/null

# publish VARIABLE FILE PATH
publish() {
    install -D -m 644 "$2" "files/$3"
    echo "$1: sha256:$(sha256sum <"$2" | cut -c-64)" >>checksums.yml
}

# archive VARIABLE PATH FOLDER MEMBER...
archive() {
    tar -c -C "$3" "${@:4}" | gzip -1 >/tmp/archive
    publish "$1" /tmp/archive "$2"
}

make() {
    local name etcd=etcd-v3.5.16-linux-amd64 flux=files/github.com/fluxcd/flux2/releases/download/v2.8.8
    mv /share/gathered/kubespray-apt apt
    for name in /share/gathered/kubespray/*.deb; do dpkg-deb -x "$name" /tmp/debian; done
    rm -r /share/gathered/kubespray

    for name in kubelet kubeadm kubectl; do
        publish ${name}_binary_checksum /share/older/$name dl.k8s.io/release/v1.33.4/bin/linux/amd64/$name
    done
    archive containerd_checksum github.com/containerd/containerd/releases/download/v2.1.0/containerd-2.1.0-linux-amd64.tar.gz \
        /tmp/debian/usr bin/{containerd,containerd-shim-runc-v2,ctr}
    # Debian's etcd has no etcdutl, and in 3.5 etcdctl still does that one's work.
    install -D -t /tmp/$etcd /tmp/debian/usr/bin/etcd*; cp -n /tmp/$etcd/etcd{ctl,utl}
    archive etcd_binary_checksum github.com/etcd-io/etcd/releases/download/v3.5.16/$etcd.tar.gz /tmp $etcd

    # These stand under the versions that kubespray asks for.
    printf '%s\n' 'runc_version: 1.3.0' 'cni_version: 1.6.0' 'crictl_version: 1.33.0' 'nerdctl_version: 2.1.0' >>checksums.yml
    publish runc_binary_checksum "$(command -v runc)" github.com/opencontainers/runc/releases/download/v1.3.0/runc.amd64
    archive cni_binary_checksum github.com/containernetworking/plugins/releases/download/v1.6.0/cni-plugins-linux-amd64-v1.6.0.tgz \
        /usr/lib/cni bridge host-local loopback portmap
    for name in crictl nerdctl; do install "$HERE/stand-ins/nerdctl.sh" /tmp/$name; done
    archive crictl_binary_checksum github.com/kubernetes-sigs/cri-tools/releases/download/v1.33.0/crictl-v1.33.0-linux-amd64.tar.gz \
        /tmp crictl
    archive nerdctl_archive_checksum github.com/containerd/nerdctl/releases/download/v2.1.0/nerdctl-2.1.0-linux-amd64.tar.gz \
        /tmp nerdctl

    mkdir -p $flux
    tar -c -C /share/gitops flux | gzip -1 >$flux/flux_2.8.8_linux_amd64.tar.gz
    (cd $flux && sha256sum flux_*.gz >flux_2.8.8_checksums.txt)
}
