#!/bin/bash
# healer.sh: the resident agent's CPU for one check of node-baseline beside CFEngine's, and its memory when idle.
#
# Settings: CHECKS (10000), HOSTWRIGHT (the program). Prints one JSON line. CPU includes child processes.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab} NAME=${NAME:-healer}
STATE=$LAB/run/$NAME CHECKS=${CHECKS:-10000} HOSTWRIGHT=${HOSTWRIGHT:-hostwright}
EARLY=100 ROUNDS=10
lab=$HERE/../lab/hosts.sh

hostwright() { "$lab" ctl "$HOSTWRIGHT" "$@" -i "$STATE/inventory.ini" --limit h1 >&2; }
state() { "$lab" exec "$1" sh <"$HERE/node-baseline/state.sh" | grep -vE 'number|NUMBER|peers|:(node|address) = '; }
checks() { "$lab" exec h1 sed -n 's/^hostwright_checks_total //p' /var/lib/node_exporter/textfile_collector/hostwright.prom; }
await() { until [ "$(checks)" -ge "$1" ]; do sleep 1; done; }
resident_kb() { "$lab" exec h1 cat "/proc/$daemon/status" | awk '/^VmRSS/ {print $2}'; }
# The daemon's own time, and that of all the children that it has waited for.
agent_ticks() { "$lab" exec h1 cat "/proc/$daemon/stat" | awk '{print $14 + $15 + $16 + $17}'; }
cfengine_seconds() {
    "$lab" exec h2 bash -c 'TIMEFORMAT="%U %S"; time cf-agent -K >/dev/null' 2>&1 | awk 'END {print $1 + $2}'
}

[ ! -e "$STATE" ] || { echo "lab '$NAME' is in use: set another NAME" >&2; exit 2; }
[ -d "$LAB/share/cfengine" ] || "$HERE/../lab/repo.sh" cfengine cfengine3 >&2
trap '"$lab" down' EXIT
"$lab" up 2 >/dev/null

tar -C "$HERE" -c node-baseline | "$lab" exec h2 tar -C /srv -x
"$lab" exec h2 sh -ec '/srv/node-baseline/peers/install.sh cfengine /share/cfengine; cf-agent -K; cf-agent -K' >&2
hostwright enroll all --no-listen --heal-every 100ms
hostwright run "$HERE/node-baseline/play.yml" --pin node
diff <(state h1) <(state h2) >&2
daemon=$("$lab" exec h1 systemctl show --value -p MainPID hostwright-agent)

await $(($(checks) + EARLY))
early_kb=$(resident_kb) first=$(checks) first_ticks=$(agent_ticks) peer=()
# The two take turns, so that whatever else slows this machine slows both.
for round in $(seq $ROUNDS); do
    await $((first + CHECKS * round / ROUNDS))
    peer+=("$(cfengine_seconds)")
done
done=$(($(checks) - first)) ticks=$(($(agent_ticks) - first_ticks)) late_kb=$(resident_kb)
hostwright status

printf '%s\n' "${peer[@]}" | jq -sc "($ticks * 1000 / $(getconf CLK_TCK) / $done) as \$ours | (add * 1000 / length) as \$theirs
    | {checks: $done, check_cpu_ms: (\$ours * 10 | round / 10), cfengine_cpu_ms: (\$theirs | round),
       ratio: (\$theirs / \$ours * 10 | round / 10), idle_kb_early: $early_kb, idle_kb_late: $late_kb}"
