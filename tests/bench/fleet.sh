#!/bin/bash
# fleet.sh [SIZE...]: one controller runs 100 converged tasks on this many resident agents (100 and 1000), over TLS.
#
# The agents are real, each with its own port, certificate and state, spread over four lab hosts. The controller starts
# with a soft limit of 1,024 open files. Each size runs three times, and the last once more with
# a further host, which never answers.
# Then each agent records three runs, and `history` lists them.
# Settings: HOSTWRIGHT (the program). Prints one JSON line a run.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab} NAME=${NAME:-fleet}
STATE=$LAB/run/$NAME HOSTWRIGHT=${HOSTWRIGHT:-hostwright}
export HOSTWRIGHT_PKI=$STATE/pki
lab=$HERE/../lab/hosts.sh
[ $# -gt 0 ] || set -- 100 1000
most=${*: -1}

measure() {
    local figures
    figures=$("$lab" ctl prlimit --nofile=1024: python3 "$HERE/measure.py" "$HOSTWRIGHT" run -i "$STATE/fleet.ini" \
        "$STATE/play.yml" --limit "$2" 2>"$LAB/bench.log")
    jq -c --arg run "$1" --argjson finished "$(grep -c ' ok=100 ' "$LAB/bench.log")" '{$run, $finished} + .' <<<"$figures"
}

[ ! -e "$STATE" ] || { echo "lab '$NAME' is in use: set another NAME" >&2; exit 2; }
trap '"$lab" down' EXIT
"$lab" up 5 >/dev/null
"$HOSTWRIGHT" pki init >&2
"$lab" ctl "$HOSTWRIGHT" enroll all -i "$STATE/inventory.ini" --heal-every 1d >/dev/null
"$lab" cut h5
python3 "$HERE/fleet.py" "$STATE" "$most"
for host in h1 h2 h3 h4; do
    # shellcheck disable=SC2016  # the host's shell expands these
    tar -C "$STATE/agents/$host" -c . | "$lab" exec $host sh -ec 'mkdir -p /srv/agents; cd /srv/agents; tar -x
        for agent in *; do
            cp /etc/hostwright/revoked.json $agent/etc; mkdir $agent/lib $agent/run
            setsid -f unshare -m sh -ec "mount --bind $agent/etc /etc/hostwright; mount --bind $agent/lib /var/lib/hostwright
                mount --bind $agent/run /run/hostwright; exec hostwright-agent serve" </dev/null >/dev/null 2>&1
        done
        until [ "$(ss -Hltn "sport >= 20000" | wc -l)" -ge "$(ls | wc -l)" ]; do sleep 1; done'
done
sleep 12   # each agent's first check
measure first "fleet[0:3]" >/dev/null
for _ in 1 2 3; do
    for size; do measure "$size hosts" "fleet[0:$((size - 1))]"; done
done
measure "$most hosts and a dead one" all

fleet=(fleet -i "$STATE/fleet.ini")
for number in $(seq 3); do
    "$lab" ctl "$HOSTWRIGHT" exec "${fleet[@]}" -m copy -a "content=$number dest=/srv/{{ inventory_hostname }}" >/dev/null
done
for _ in 1 2 3; do
    figures=$("$lab" ctl prlimit --nofile=1024: python3 "$HERE/measure.py" "$HOSTWRIGHT" history "${fleet[@]}" 2>"$LAB/bench.log")
    jq -c --arg run "history of $most hosts" --argjson listed "$(grep -c '^      .* file /srv/n' "$LAB/bench.log")" \
        '{$run, $listed} + .' <<<"$figures"
done
