#!/bin/bash
# rehearsal.sh [PLAYBOOK [OPTION...]]: what a rehearsal costs. Each round has a fresh lab host, on which the commands take turns.
#
# Prints the medians of one `ping` as a preview and as a rehearsal, and of the playbook (node-baseline) as a rehearsal
# and as a run, first and converged. Settings: ROUNDS (7), HOSTWRIGHT (the program), SETUP (a script for the fresh host).
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab} NAME=${NAME:-bench}
lab=$HERE/../lab/hosts.sh state=$LAB/run/$NAME
[ $# -gt 0 ] || set -- "$HERE/node-baseline/play.yml"
[ ! -e "$state" ] || { echo "lab '$NAME' is in use: set another NAME" >&2; exit 2; }
work=$(mktemp -d)
trap '"$lab" down; rm -r "$work"' EXIT
echo '[{hosts: all, gather_facts: false, tasks: [ping: ]}]' >"$work/ping.yml"

# timed LABEL ARGUMENT...
timed() {
    local began=${EPOCHREALTIME/./}
    "$lab" ctl "${HOSTWRIGHT:-hostwright}" "${@:2}" -i "$state/inventory.ini" >"$work/log" 2>&1 || { cat "$work/log"; exit 1; }
    echo $(((${EPOCHREALTIME/./} - began) / 1000)) >>"$work/$1.ms"
}

for _ in $(seq "${ROUNDS:-7}"); do
    "$lab" up 1 >/dev/null
    "$lab" exec h1 sh -ec "${SETUP:-true}"
    timed upload plan "$work/ping.yml"
    for _ in 1 2 3; do
        timed ping-preview plan "$work/ping.yml"
        timed ping-rehearsal plan --rehearse "$work/ping.yml"
    done
    timed first-rehearsal plan --rehearse "$@"
    timed first-run run "$@"
    timed converged-rehearsal plan --rehearse "$@"
    timed converged-run run "$@"
    "$lab" down
done
for label in ping-preview ping-rehearsal {first,converged}-{run,rehearsal}; do
    sort -n "$work/$label.ms" | awk -v label="$label" '{ ms[NR] = $1 } END { print label, ms[int((NR + 1) / 2)], "ms" }'
done
