# shellcheck shell=bash
# https://github.com/rancher/rke2/releases/download: one release in RKE2's layout, with stand-ins/rke2.py as its program.

make() {
    local role architecture tree=/tmp/rke2
    architecture=$(dpkg --print-architecture)
    install -D /lab/stand-ins/rke2.py $tree/bin/rke2
    for role in server agent; do
        install -D -m 644 /dev/stdin $tree/lib/systemd/system/rke2-$role.service <<END
[Service]
Type=notify
ExecStart=/usr/local/bin/rke2 $role
TimeoutStartSec=0
Restart=always
RestartSec=5s
[Install]
WantedBy=multi-user.target
END
    done
    mkdir v1.33.1+rke2r1; cd v1.33.1+rke2r1 || return
    tar -czf "rke2.linux-$architecture.tar.gz" -C $tree bin lib
    echo images >"rke2-images.linux-$architecture.tar.zst"
    sha256sum rke2* >"sha256sum-$architecture.txt"
    cd ..
}
