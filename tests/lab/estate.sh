#!/bin/bash
# What examples/kubeadm-gitlab and Flux would fetch from the internet. estate/ holds the stand-ins.
#
#   estate.sh flux              images that stand in for Flux's controllers, into share/images/flux (once)
#   estate.sh web               all else: downloads, manifests and charts as http://ctl:8880/web/HOST/.., and images (once)
#   estate.sh gitlab HOST       a stand-in for GitLab at https://10.77.0.1:8929, which HOST then trusts
#   estate.sh controllers HOST  stand-ins for Flux's and Longhorn's work, in the cluster of this control plane. After gitlab
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}
ROOTFS=${ROOTFS:-$LAB/rootfs} S=$LAB/share STATE=$LAB/run/${NAME:-lab}

# pack FOLDER IMAGE [PROGRAM...]: busybox and these programs as an image.
pack() {
    local name=${2##*/} root=$WORK/root
    rm -rf "$root"; mkdir -p "$root"/{bin,lib64,root} "$S/images/$1"; mkdir -m 1777 "$root/tmp"
    cp "$ROOTFS/usr/bin/busybox" "${@:3}" "$root/bin/"
    chroot "$root" /bin/busybox --install -s /bin
    cp -L "$ROOTFS"/usr/lib/x86_64-linux-gnu/{ld-linux-x86-64.so.2,libc.so.6,libdl.so.2,libpthread.so.0,libresolv.so.2} "$root/lib64/"
    mv "$root/lib64" "$root/lib"; ln -s lib "$root/lib64"
    touch "$root"/{healthz,readyz,index.html}
    # For Flux's controllers, which only have to answer their probes.
    python3 "$HERE/mkimage.py" "$S/images/$1/${name%:*}.tar" "$2" "$root" /bin/sh -c 'httpd -p 9440; exec httpd -f -p 9090'
}

cmd_flux() {
    [ ! -e "$S/images/flux/done" ] || return 0
    "$HERE/k8s.sh" gitops
    local image
    for image in $("$S/gitops/flux" install --export --components-extra=image-reflector-controller | sed -n 's/^ *image: ghcr/ghcr/p'); do
        IMAGE_USER=65534 pack flux "$image"
    done
    touch "$S/images/flux/done"
}

# release FOLDER ARCHIVE SUMS MEMBER PROGRAM
release() {
    mkdir -p "$1"
    install -D "$5" "$WORK/release/$4"
    tar -c -C "$WORK/release" "$4" | gzip -1 >"$1/$2"
    (cd "$1"; sha256sum "$2" >"$3")
}

# chart FOLDER NAME VERSION: estate/charts/NAME, or else a chart that only keeps its values.
chart() {
    local source=$HERE/estate/charts/$2
    [ -d "$source" ] || source=$HERE/estate/charts/other
    cp -R "$source" "$WORK/$2"
    printf 'apiVersion: v2\nname: %s\nversion: %s\n' "$2" "$3" >"$WORK/$2/Chart.yaml"
    "$S/gitops/helm" package "$WORK/$2" --destination "$1" >/dev/null
    "$S/gitops/helm" repo index "$1"
}

downloads() {
    local P=$LAB/estate/bin kubectl
    "$HERE/k8s.sh" images
    [ -e "$P/traefik" ] || micromamba create -qy -p "$LAB/estate" -c conda-forge \
        k9s=0.50.18 kubeseal=0.27.1 minio-server=2025.01.20.14.49.07 minio-client=2025.08.13.08.35.41 traefik=3.7.1
    ALONE=1 "$HERE/repo.sh" gathered/kubectx kubectx >/dev/null
    dpkg-deb -x "$S"/gathered/kubectx/kubectx_*.deb "$WORK/kubectx"

    kubectl=dl.k8s.io/release/$("$S/bin/kubeadm" version -o short)/bin/linux/amd64/kubectl
    install -D "$S/bin/kubectl" "$kubectl"
    sha256sum "$kubectl" | head -c 64 >"$kubectl.sha256"
    release get.helm.sh helm-v3.19.0-linux-amd64.tar.gz{,.sha256sum} linux-amd64/helm "$S/gitops/helm"
    release github.com/derailed/k9s/releases/download/v0.50.18 k9s_Linux_amd64.tar.gz checksums.sha256 k9s "$P/k9s"
    release github.com/ahmetb/kubectx/releases/download/v0.9.5 kubectx_v0.9.5_linux_x86_64.tar.gz checksums.txt \
        kubectx "$WORK/kubectx/usr/bin/kubectx"
    release github.com/fluxcd/flux2/releases/download/v2.8.8 flux_2.8.8_{linux_amd64.tar.gz,checksums.txt} flux "$S/gitops/flux"
    release github.com/bitnami-labs/sealed-secrets/releases/download/v0.27.1 kubeseal-0.27.1-linux-amd64.tar.gz \
        sealed-secrets_0.27.1_checksums.txt kubeseal "$P/kubeseal"
    pack estate quay.io/minio/minio:lab "$P/minio"
    pack estate quay.io/minio/mc:RELEASE.2025-08-13T08-35-41Z "$P/mc"
    pack estate docker.io/library/traefik:lab "$P/traefik"
}

cmd_web() {
    local stamp
    cmd_flux
    mkdir -p "$S/web"; cd "$S/web"
    stamp=$(declare -f downloads release pack | sha256sum)
    [ "$(cat stamp 2>/dev/null)" = "$stamp" ] || { downloads; echo "$stamp" >stamp; }

    install -D -m 644 "$HERE/pod-network.yml" github.com/flannel-io/flannel/releases/download/v0.26.1/kube-flannel.yml
    install -D -m 644 "$HERE/estate/dashboard.yml" raw.githubusercontent.com/kubernetes/dashboard/v2.7.0/aio/deploy/recommended.yaml
    rm -rf "${WORK:?}"/*
    sed -n 's/^  \([a-z-]*\): {version: \([^,]*\),.*{{ web }}\(.*\)"}/\3 \1 \2/p' \
        "$HERE/../../examples/kubeadm-gitlab/inventory/prod/group_vars/all/sources.yml" |
        while read -r folder name version; do chart "$folder" "$name" "$version"; done
}

# Runs a program of estate/ beside the hosts, until they go down.
serve() {
    # shellcheck disable=SC2016  # the inner shell expands these
    "$HERE/hosts.sh" ctl setsid -f sh -c 'echo $$ >"$0"; exec python3 "$@"' \
        "$STATE/$1.pid" "$HERE/estate/$1.py" "$2" </dev/null >"$STATE/$1.log" 2>&1
}

cmd_gitlab() {
    local folder=$STATE/gitlab
    mkdir -p "$folder"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gitlab -addext subjectAltName=IP:10.77.0.1 \
        -addext basicConstraints=critical,CA:FALSE -keyout "$folder/tls.key" -out "$folder/tls.crt" 2>/dev/null
    "$HERE/hosts.sh" exec "$1" sh -c 'cat >>/etc/ssl/certs/ca-certificates.crt' <"$folder/tls.crt"
    serve gitlab "$folder"
}

cmd_controllers() {
    "$HERE/hosts.sh" exec "$1" cat /etc/kubernetes/admin.conf >"$STATE/admin.conf"
    serve controllers "$STATE/admin.conf"
}

case ${1:-} in
    flux | web)
        exec 8>"$LAB/estate.lock"; flock 8
        WORK=$(mktemp -d "$LAB/estate.XXXX"); trap 'rm -rf "$WORK"' EXIT
        "cmd_$1" ;;
    gitlab | controllers) "cmd_$1" "${@:2}" ;;
    *) sed -n '2,7s/^# \?//p' "$0"; exit 2 ;;
esac
