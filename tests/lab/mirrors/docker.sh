# shellcheck shell=bash
# https://download.docker.com/linux: the image's own containerd and runc as containerd.io, with CRI off as it is shipped.

make() {
    local tree=/tmp/containerd version
    version=$(containerd --version | grep -Eom1 '[0-9]+\.[0-9]+\.[0-9]+' | head -1)
    install -D -t $tree/usr/bin /usr/bin/{containerd,containerd-shim-runc-v2,ctr} "$(command -v runc)"
    install -D -m 644 -t $tree/usr/lib/systemd/system /usr/lib/systemd/system/containerd.service
    mkdir -p $tree/etc/containerd $tree/DEBIAN
    printf '# The packaged settings.\n\ndisabled_plugins = ["cri"]\n\n#root = "/var/lib/containerd"\n' >$tree/etc/containerd/config.toml
    echo /etc/containerd/config.toml >$tree/DEBIAN/conffiles
    printf '#!/bin/sh -e\nsystemctl daemon-reload\nsystemctl enable --now containerd\n' | install /dev/stdin $tree/DEBIAN/postinst

    deb ubuntu containerd.io "$version-1" $tree 'Provides: containerd, runc\nConflicts: containerd, runc\nReplaces: containerd, runc\n'
    index_debs ubuntu
    key ubuntu/gpg
    rpm_of centos/9/"$(uname -m)"/stable containerd.io "$version-3.1.el9" $tree 'Conflicts: runc'
    index_rpms centos/9/"$(uname -m)"/stable
    key centos/gpg
}
