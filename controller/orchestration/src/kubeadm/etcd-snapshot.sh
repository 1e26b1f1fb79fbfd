#!/bin/sh
# hostwright-etcd-snapshot FOLDER PREFIX KEEP: takes a snapshot of this control plane's etcd, and verifies it. Only then
# does it remove all but the last KEEP with that prefix. It prints the new one's path, and then those that it removed.
set -eu
umask 077
export LC_ALL=C PATH="$PATH:/usr/local/bin:/usr/bin"
folder=$1 prefix=$2 keep=$3
manifest=/etc/kubernetes/manifests/etcd.yaml pki=/etc/kubernetes/pki/etcd

fail() { echo "$*" >&2; exit 1; }
setting() { sed -n "s/^[ -]*$1 *//p" "$manifest" | tr -d "\"'\r" | head -n 1 | cut -d, -f1; }
# A host has no etcdctl, but etcd's image has the one that suits it. This needs neither the kubelet nor the API.
in_image() {
    ctr --namespace k8s.io run --rm --net-host --mount "type=bind,src=$pki,dst=/pki,options=rbind:ro" \
        --mount "type=bind,src=$work,dst=/work,options=rbind:rw" "$image" "hostwright-etcd-snapshot-$$" "$@" </dev/null
}
quietly() { "$@" >"$work/log" 2>&1 || fail "no snapshot was taken: $(tail -n 3 "$work/log")"; }

image=$(setting image:) url=$(setting --advertise-client-urls=)
mkdir -p "$folder"
exec 9<"$folder"
flock 9
work=$folder/.hostwright-snapshot
rm -rf "$work"
mkdir "$work"
trap 'rm -rf "$work"' EXIT

set -- etcdctl --endpoints "$url" --cacert /pki/ca.crt --cert /pki/healthcheck-client.crt --key /pki/healthcheck-client.key
# A member that is cut off would give old data, and one that is down would keep `snapshot save` waiting for ever.
quietly in_image "$@" --command-timeout 30s get --keys-only health
quietly in_image "$@" --command-timeout 30m snapshot save /work/db

# etcd ends a snapshot with the SHA-256 of the rest, which a restore insists on.
sync "$work/db"
[ "$(head -c -32 "$work/db" | sha256sum | cut -c-64)" = "$(tail -c 32 "$work/db" | od -An -v -tx1 | tr -d ' \n')" ] ||
    fail "the snapshot does not match its checksum, so it is not kept"
# This walks the database. etcd 3.6 has moved it to etcdutl, which not all of its images have.
case ${image##*/} in
    *:3.[45].* | *:v3.[45].*) quietly in_image etcdctl snapshot status /work/db ;;
    *) ! in_image etcdutl version >/dev/null 2>&1 || quietly in_image etcdutl snapshot status /work/db ;;
esac

while new=$folder/$prefix-$(date -u +%Y%m%dT%H%M%SZ).db; [ -e "$new" ]; do sleep 1; done
chmod 600 "$work/db"
mv "$work/db" "$new"
sync "$folder"
printf '%s\n' "$new"
for old in "$folder/$prefix"-????????T??????Z.db; do
    [ "$old" = "$new" ] || printf '%s\n' "$old"
done | head -n "-$((keep - 1))" | while IFS= read -r old; do
    rm "$old"
    printf '%s\n' "$old"
done
