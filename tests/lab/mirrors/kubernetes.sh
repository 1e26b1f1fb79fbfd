# shellcheck shell=bash
# https://pkgs.k8s.io: the programs of k8s.sh, with units that start the kubelet as kubeadm expects.

gather() { "$HERE/k8s.sh" images; }

make() {
    local programs=${PROGRAMS:-/share/bin} folder version name units=usr/lib/systemd/system
    version=$("$programs/kubeadm" version -o short); version=${version#v}
    folder=core:/stable:/v${version%.*}
    for name in kubelet kubeadm kubectl; do install -D -t "/tmp/$name/usr/bin" "$programs/$name"; done
    install -D -t /tmp/kubernetes-cni/opt/cni/bin /usr/lib/cni/{bridge,host-local,loopback,portmap}
    install -D -m 644 /dev/null /tmp/kubelet/etc/kubernetes/manifests/.kubelet-keep
    install -D -m 644 /dev/stdin /tmp/kubelet/$units/kubelet.service <<'END'
[Unit]
After=containerd.service
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=10
[Install]
WantedBy=multi-user.target
END
    install -D -m 644 /dev/stdin /tmp/kubeadm/$units/kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
END
    for name in kubeadm kubectl kubernetes-cni; do
        deb "$folder/deb" $name "$version-1.1" /tmp/$name
        rpm_of "$folder/rpm" $name "$version-150500.1.1" /tmp/$name
    done
    deb "$folder/deb" kubelet "$version-1.1" /tmp/kubelet 'Depends: kubernetes-cni\n'
    rpm_of "$folder/rpm" kubelet "$version-150500.1.1" /tmp/kubelet 'Requires: kubernetes-cni'
    index_debs "$folder/deb"
    key "$folder/deb/Release.key"
    index_rpms "$folder/rpm"
    key "$folder/rpm/repodata/repomd.xml.key"
}
