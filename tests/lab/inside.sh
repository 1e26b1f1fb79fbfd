#!/bin/bash
# inside.sh [--keep LAYER] CMD...: run CMD on the hosts' image, with no network, to use its rpm, gpg and dpkg.
# /share is writable there and /lab is this folder. What CMD writes elsewhere is dropped, or kept as the folder LAYER.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}
ROOTFS=${ROOTFS:-$LAB/rootfs}
[ $# -ge 1 ] || { sed -n '2,3s/^# \?//p' "$0"; exit 2; }
layer=
if [ "$1" = --keep ]; then layer=$2; shift 2; fi
mkdir -p "$LAB/share"
work=$(mktemp -d "$LAB/inside.XXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
mkdir "$work"/{upper,work,root}
# shellcheck disable=SC2016  # the inner shell expands these
unshare --mount --pid --net --fork sh -ec '
    mount -t overlay overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" "$2/root"
    cd "$2/root"; mkdir lab
    mount --bind "$3" share; mount --bind -o ro "$4" lab; mount -t proc proc proc; mount -t tmpfs tmpfs tmp
    shift 4
    exec chroot . env -i HOME=/tmp LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin "$@"' - "$ROOTFS" "$work" "$LAB/share" "$HERE" "$@"
if [ -n "$layer" ]; then rmdir "$work/upper/lab"; mv -T "$work/upper" "$layer"; fi
