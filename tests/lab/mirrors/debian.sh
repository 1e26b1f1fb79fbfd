# shellcheck shell=bash
# Debian's own packages that the image lacks: containerd 2 in containerd/, firewalld 1.3 in firewalld-1/, and
# network-manager/. firewalld/ is a repository, from which a host that has purged firewalld can install it again.

gather() {
    ALONE=1 SUITE=forky "$HERE/repo.sh" gathered/containerd containerd
    ALONE=1 "$HERE/repo.sh" gathered/firewalld firewalld
    ALONE=1 SUITE=bookworm "$HERE/repo.sh" gathered/firewalld-1 firewalld/bookworm python3-firewall/bookworm
    "$HERE/repo.sh" gathered/network-manager network-manager gir1.2-nm-1.0
} >/dev/null

make() {
    mv /share/gathered/{containerd,firewalld,firewalld-1,network-manager} .
    # firewalld 1.3 takes this one function from a module that Python 3.13 has dropped.
    echo 'from shlex import quote' | install -D -m 644 /dev/stdin /tmp/pipes/usr/lib/python3/dist-packages/pipes.py
    deb firewalld-1 lab-python-pipes 1 /tmp/pipes
}
