#!/bin/bash
# What examples/homelab would fetch from the internet.
#
#   homelab.sh talosctl   the real talosctl into $LAB/talos (once)
#   homelab.sh packages   the gateway's packages, as the apt repository /share/gateway (once)
#   homelab.sh web        stand-ins for the charts and for talosctl's release, as http://ctl:8880/homelab/HOST/..
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}

cmd_talosctl() { [ -e "$LAB/talos/bin/talosctl" ] || micromamba create -qy -p "$LAB/talos" -c conda-forge talosctl=1.12.6; }

cmd_packages() { [ -e "$LAB/share/gateway/InRelease" ] || "$HERE/repo.sh" gateway dnsmasq chrony nfs-kernel-server >/dev/null; }

# chart FOLDER NAME VERSION KIND.GROUP/VERSION...: keeps its values, and defines these kinds.
chart() {
    local source=$WORK/$2 each kind group plural
    cp -R "$HERE/estate/charts/other" "$source"; mkdir "$source/crds"
    printf 'apiVersion: v2\nname: %s\nversion: %s\n' "$2" "$3" >"$source/Chart.yaml"
    for each in "${@:4}"; do
        kind=${each%%.*} group=${each#*.}; plural=${kind,,}s
        cat >"$source/crds/$plural.yaml" <<END
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: $plural.${group%/*}}
spec:
  group: ${group%/*}
  scope: Namespaced
  names: {kind: $kind, plural: $plural}
  versions:
    - {name: ${group#*/}, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
END
    done
    "$LAB/share/bin/helm" package "$source" --destination "$1" >/dev/null
    "$LAB/share/bin/helm" repo index "$1"
}

cmd_web() {
    local release=github.com/siderolabs/talos/releases/download/v1.12.6
    "$HERE/k8s.sh" images
    WORK=$(mktemp -d); trap 'rm -rf "$WORK"' EXIT
    mkdir -p "$LAB/share/homelab"; cd "$LAB/share/homelab"
    chart metallb.github.io/metallb metallb 0.15.2 {IPAddressPool,L2Advertisement}.metallb.io/v1beta1
    chart traefik.github.io/charts traefik 32.1.0
    chart argoproj.github.io/argo-helm argo-cd 8.5.0 Application.argoproj.io/v1alpha1
    install -D "$HERE/stand-ins/talosctl.py" $release/talosctl-linux-amd64
    (cd $release; sha256sum talosctl-linux-amd64 >sha256sum.txt)
}

case ${1:-} in
    talosctl | packages | web) exec 8>"$LAB/homelab.lock"; flock 8; "cmd_$1" ;;
    *) sed -n '2,6s/^# \?//p' "$0"; exit 2 ;;
esac
