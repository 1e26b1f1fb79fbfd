# shellcheck shell=bash
# Debian's own packages that the image lacks: containerd 2 in containerd/, and NetworkManager in network-manager/.
# firewalld/ is a repository, from which a host that has purged firewalld can install it again.

gather() {
    ALONE=1 SUITE=forky "$HERE/repo.sh" gathered/containerd containerd
    ALONE=1 "$HERE/repo.sh" gathered/firewalld firewalld
    "$HERE/repo.sh" gathered/network-manager network-manager gir1.2-nm-1.0
} >/dev/null

make() { mv /share/gathered/{containerd,firewalld,network-manager} .; }
