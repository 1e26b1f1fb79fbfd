#!/bin/bash
# mirror.sh NAME...: make signed apt and dnf repositories in a vendor's layout, as http://ctl:8880/mirror/NAME.
#
# mirrors/NAME.sh says what they hold. Its `gather`, if it has one, runs on this machine and may download. Its `make`
# runs on the hosts' image, in the mirror's folder, with the functions below. A mirror is made again when a script changes.
set -euo pipefail
SELF=$(readlink -f "$0") HERE=$(dirname "$SELF")

# deb FOLDER NAME VERSION TREE [CONTROL LINES]: pack TREE, with the maintainer's files in TREE/DEBIAN if it has any.
deb() {
    mkdir -p "$1" "$4/DEBIAN"
    printf 'Package: %s\nVersion: %s\nArchitecture: %s\nSection: misc\nMaintainer: lab\nDescription: test\n%b' \
        "$2" "$3" "$(dpkg --print-architecture)" "${5:-}" >"$4/DEBIAN/control"
    dpkg-deb -Znone -b "$4" "$1/$2_$3.deb" >/dev/null
}

# rpm_of FOLDER NAME VERSION-RELEASE TREE [HEADER LINES [SECTIONS]]: what is under /etc is kept on an upgrade.
rpm_of() {
    {
        printf 'Name: %s\nVersion: %s\nRelease: %s\nSummary: test\nLicense: MIT\nAutoReqProv: no\n%b\n' "$2" "${3%-*}" "${3##*-}" "${5:-}"
        printf '%%description\ntest\n%%install\ncp -a %s/. %%{buildroot}; rm -rf %%{buildroot}/DEBIAN\n%b\n%%files\n' "$4" "${6:-}"
        find "$4" -name DEBIAN -prune -o ! -type d -printf '/%P\n' | sed 's|^/etc/|%config(noreplace) &|'
    } >/tmp/mirror.spec
    mkdir -p "$1"
    rpmbuild --quiet -bb -D "_rpmdir $PWD/$1" -D '_build_name_fmt %%{NAME}-%%{VERSION}.rpm' -D '__os_install_post %{nil}' \
        -D '_binary_payload w.ufdio' -D '_build_id_links none' -D 'debug_package %{nil}' /tmp/mirror.spec 2>/tmp/log ||
        { cat /tmp/log >&2; exit 1; }
}

# index_debs FOLDER: as the flat repository /, and as the suite noble.
index_debs() { /lab/sign.sh "$PWD/$1"; }

index_rpms() {
    rpmsign -D '_gpg_name lab@' -D '__gpg /usr/bin/gpg' --addsign "$1"/*.rpm >/dev/null 2>/tmp/log || { cat /tmp/log >&2; exit 1; }
    createrepo_c -q "$1"
    gpg -q --batch -u lab@ --armor --detach-sign "$1/repodata/repomd.xml"
}

# key FILE: the armoured key that signs them.
key() { install -D -m 644 /share/keys/lab.asc "$1"; }

gather() { :; }

if [ "${1:-}" = _make ]; then
    export GNUPGHOME=/tmp/gnupg
    /lab/sign.sh
    rm -rf "/share/mirror/$2.new"; mkdir -p "/share/mirror/$2.new"; cd "/share/mirror/$2.new"
    # shellcheck source=/dev/null
    . "$HERE/mirrors/$2.sh"
    make
    echo "$3" >stamp
    rm -rf "/share/mirror/$2"; mv "$PWD" "/share/mirror/$2"
    exit
fi

[ $# -ge 1 ] || { sed -n '2,5s/^# \?//p' "$SELF"; exit 2; }
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}
mkdir -p "$LAB/share/mirror"
for name; do (
    stamp=$(cat "$SELF" "$HERE/mirrors/$name.sh" | sha256sum)
    exec 8>"$LAB/mirror-$name.lock"; flock 8
    [ "$(cat "$LAB/share/mirror/$name/stamp" 2>/dev/null)" != "$stamp" ] || exit 0
    # shellcheck source=/dev/null
    . "$HERE/mirrors/$name.sh"
    gather 8>&-
    "$HERE/inside.sh" /lab/mirror.sh _make "$name" "$stamp" 8>&-
) done
