#!/bin/bash
# kinds.sh KIND: print the layer that dresses the Debian image as KIND, and make it first if need be (this downloads).
#
#   rocky    presents itself as Rocky Linux 9; has yum, dnf's plugins and Rocky's dnf.conf
#   fedora   presents itself as Fedora 43; has the dnf 5 and rpm 6 of Debian's next release, and the C library that they need
#   ubuntu   presents itself as Ubuntu 24.04; has apt-key, cron, locales, and what Ansible needs for deb822 and debconf
#
# rocky and ubuntu have pip and venv. Underneath, every program is still Debian's.
set -euo pipefail
SELF=$(readlink -f "$0") HERE=$(dirname "$SELF")

dress_rocky() {
    rm /etc/debian_version
    cat >/usr/lib/os-release <<'END'
NAME="Rocky Linux"
VERSION="9.4 (Blue Onyx)"
ID="rocky"
ID_LIKE="rhel centos fedora"
VERSION_ID="9.4"
PLATFORM_ID="platform:el9"
PRETTY_NAME="Rocky Linux 9.4 (Blue Onyx)"
END
    echo 'Rocky Linux release 9.4 (Blue Onyx)' >/etc/rocky-release
    ln -s rocky-release /etc/redhat-release
    ln -s rocky-release /etc/system-release
    ln -s dnf-3 /usr/bin/yum
    mkdir -p /etc/yum.repos.d /etc/pki/rpm-gpg
    echo 9 >/etc/dnf/vars/releasever
    printf '%s\n' '[main]' gpgcheck=1 installonly_limit=3 clean_requirements_on_remove=True best=True \
        skip_if_unavailable=False >/etc/dnf/dnf.conf
    touch /etc/dnf/plugins/versionlock.list
    printf '%s\n' '[main]' 'enabled = 1' 'locklist = /etc/dnf/plugins/versionlock.list' >/etc/dnf/plugins/versionlock.conf
    # Rocky has these in packages of their own, and here they only complain.
    rm /usr/lib/python3/dist-packages/dnf-plugins/{local,system_upgrade}.py
    # Debian's libcomps on this Python crashes, or yields nothing, unless its sequences are made lists first.
    sed -Ei 's/ in (self\._i\.[a-z]+)\)$/ in list(\1))/; s/self\.packages( if|\))/list(self.packages)\1/' \
        /usr/lib/python3/dist-packages/dnf/comps.py
    rpmdb --initdb
}

dress_fedora() {
    rm /etc/debian_version
    printf '%s\n' 'NAME="Fedora Linux"' 'VERSION="43 (Server Edition)"' ID=fedora VERSION_ID=43 \
        'CPE_NAME="cpe:/o:fedoraproject:fedora:43"' >/usr/lib/os-release
    echo 'Fedora release 43 (Forty Three)' >/etc/redhat-release
    ln -sf dnf5 /usr/bin/dnf
    mkdir -p /etc/yum.repos.d
    echo 43 >/etc/dnf/vars/releasever
    echo '[main]' >/etc/dnf/dnf.conf
    # Fedora has these in packages of their own. The first keeps a repository of all that was ever installed.
    rm /etc/dnf/libdnf5-plugins/{local,actions,appstream}.conf
    rpmdb --initdb
}

dress_ubuntu() {
    echo trixie/sid >/etc/debian_version
    cat >/usr/lib/os-release <<'END'
PRETTY_NAME="Ubuntu 24.04.1 LTS"
NAME="Ubuntu"
VERSION_ID="24.04"
VERSION="24.04.1 LTS (Noble Numbat)"
VERSION_CODENAME=noble
ID=ubuntu
ID_LIKE=debian
UBUNTU_CODENAME=noble
END
    printf '%s\n' DISTRIB_ID=Ubuntu DISTRIB_RELEASE=24.04 DISTRIB_CODENAME=noble \
        'DISTRIB_DESCRIPTION="Ubuntu 24.04.1 LTS"' >/etc/lsb-release
    # apt 3 has dropped apt-key, and the keyring that it kept.
    dpkg-deb --fsys-tarfile /share/kind-old-apt/apt_*.deb | tar -x -C / ./usr/bin/apt-key
    echo 'Dir::Etc::trusted "trusted.gpg";' >/etc/apt/apt.conf.d/10trusted
}

if [ "${1:-}" = _dress ]; then   # inside the image
    export DEBIAN_FRONTEND=noninteractive
    [ "$2" != ubuntu ] || dpkg -i /share/kind-ubuntu/cron-daemon-common_*.deb   # cron pre-depends on it
    if [ "$2" = fedora ]; then   # it upgrades a good deal, in an order that takes apt to find
        apt-get -qq -y --no-install-recommends install /share/kind-fedora/*.deb
    else
        dpkg -i "/share/kind-$2"/*.deb
    fi
    "dress_$2"
    exit
fi

export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}
packages=(python3-pip python3-venv python3-setuptools python3-packaging)
case ${1:-} in
    rocky) packages+=(dnf-plugins-core) ;;
    fedora) packages=(dnf5 python3-libdnf5); export SUITE=forky ;;
    ubuntu) packages+=(python3-debian debconf-utils gpgv cron locales) ;;
    *) sed -n '2,8s/^# \?//p' "$SELF" >&2; exit 2 ;;
esac
# A layer belongs to one image and one version of this script, and hosts may be running on an older one.
layer=$LAB/kinds/$1-$({ cat "$SELF"; stat -c %i.%W "${ROOTFS:-$LAB/rootfs}"; } | sha256sum | cut -c-8)
mkdir -p "$LAB/kinds"
exec 8>"$LAB/kinds/lock"
[ -d "$layer" ] || flock 8
if [ ! -d "$layer" ]; then
    rm -rf "$LAB/share/kind-$1"
    "$HERE/repo.sh" "kind-$1" "${packages[@]}"
    [ "$1" != ubuntu ] || ALONE=1 SUITE=bookworm "$HERE/repo.sh" kind-old-apt apt/bookworm
    "$HERE/inside.sh" --keep "$layer" /lab/kinds.sh _dress "$1"
fi >&2
echo "$layer"
