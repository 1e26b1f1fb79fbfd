#!/bin/bash
# kubespray.sh KUBESPRAY 'COMMAND'...: each playbook runner builds a cluster of two fresh hosts with that checkout of
# kubespray v2.29.1 and the inventory of examples/closed-network, and then runs again. Prints each run's figures and
# recap, the nodes, and how the tasks' endings differ from the first runner's. The logs stay in $LAB/kubespray.
#
#   kubespray.sh ~/kubespray ansible-playbook 'hostwright run --ansible-version 2.17'
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab} NAME=${NAME:-kubespray}
[ $# -ge 2 ] || { sed -n '2,6s/^# \?//p' "$0"; exit 2; }
lab=$HERE/hosts.sh state=$LAB/run/$NAME out=$LAB/$NAME
export SSH_USER=ops SSH_PASSWORD=labpass SUDO_PASSWORD=labpass ANSIBLE_NOCOLOR=1
export ANSIBLE_CACHE_PLUGIN_CONNECTION=$state/facts ANSIBLE_SSH_CONTROL_PATH_DIR=$state/cp
kubectl() { "$lab" exec h1 /usr/local/bin/kubectl --kubeconfig /etc/kubernetes/admin.conf "$@"; }

# Each task's name with how it ended on each host. A loop's equal endings count once, and skipped tasks not at all.
endings() {
    awk '/^(TASK|RUNNING HANDLER) \[/ { sub(/ \**$/, ""); task = $0; delete seen }
        /^(ok|changed|fatal): \[/ { sub(/\]:?$/, "", $2); if (!seen[$1 $2]++) print task, $1, $2 }' "$1" | sort
    grep ' ok=' "$1"
}

# timed COMMAND RUN LOG OPTION...
timed() {
    local figures
    # shellcheck disable=SC2086  # a command comes with its first arguments
    figures=$("$lab" ctl python3 "$HERE/../bench/measure.py" $1 "${@:4}" cluster.yml 2>"$3")
    echo "$1, $2 run: $figures"
    [ "$(jq .status <<<"$figures")" = 0 ] || { tail -n 30 "$3" | cut -c-2000; return 1; }
    grep ' ok=' "$3"
}

build() {
    local example=$state/example
    "$lab" up 2 >/dev/null
    "$HERE/k8s.sh" serve
    cp -R "$HERE/../../examples/closed-network" "$example"
    cp "$HERE/plays/closed-network/hosts.ini" "$example/inventory/"
    local options=(-i "$example/inventory/hosts.ini" -b -e "@$HERE/plays/closed-network/vars.yml"
        -e "@$LAB/share/mirror/kubespray/checksums.yml" -e "download_cache_dir=$state/downloads")
    # Ansible's deb822_repository needs this package before there is a mirror.
    for host in h1 h2; do "$lab" exec $host bash -c 'dpkg -i /share/mirror/kubespray/apt/{python3-charset-normalizer,python3-debian}_*' >/dev/null; done
    # Ansible makes this folder as it logs in, and kubespray then reports on it.
    for host in h1 h2; do "$lab" exec $host install -d -m 700 /root/.ansible/tmp; done
    # shellcheck disable=SC2086  # a command comes with its first arguments
    "$lab" ctl $1 "${options[@]}" "$example/mirrors.yml" </dev/null >"$2-mirrors.log" 2>&1
    timed "$1" first "$2-first.log" "${options[@]}"
    for host in h1 h2; do "$lab" exec $host /usr/local/bin/nerdctl -n k8s.io pull --quiet registry.k8s.io/busybox:1 &>/dev/null; done
    kubectl apply -f /share/pod-network.yml >/dev/null
    kubectl wait --for=condition=Ready --timeout=200s node/h1 node/h2
    kubectl --server https://10.77.0.11:6443 --tls-server-name api.example.org get --raw /readyz; echo
    timed "$1" second "$2-second.log" "${options[@]}"
}

[ ! -e "$state" ] || { echo "lab '$NAME' is in use: set another NAME"; exit 2; }
"$HERE/mirror.sh" kubespray
[ -n "${KEEP:-}" ] || trap '"$lab" down' EXIT
mkdir -p "$out"; cd "$1"
number=0
for command in "${@:2}"; do
    number=$((number + 1))
    "$lab" down
    build "$command" "$out/$number"
done
for other in $(seq 2 "$number"); do
    for run in first second; do diff <(endings "$out/1-$run.log") <(endings "$out/$other-$run.log"); done
done
