#!/bin/bash
# older.sh OLD NEW: an earlier hostwright enrolls a host and pins node-baseline. Today's must work with that agent and
# its baseline, and then upgrade the agent in place. Each is a `hostwright` with its agent beside it.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab} NAME=${NAME:-older}
[ $# = 2 ] || { sed -n '2,3s/^# \?//p' "$0"; exit 2; }
lab=$HERE/hosts.sh state=$LAB/run/$NAME play=$HERE/../bench/node-baseline/play.yml
old=$(readlink -f "$1") new=$(readlink -f "$2")
export HOSTWRIGHT_PKI=$state/pki
[ ! -e "$state" ] || { echo "lab '$NAME' is in use: set another NAME"; exit 2; }
trap '"$lab" down' EXIT

with() { "$lab" ctl "$@" -i "$state/inventory.ini" >"$state/log" 2>&1 || { cat "$state/log"; exit 1; }; }
has_agent_of() { "$lab" exec h1 cat /usr/local/bin/hostwright-agent | cmp - "$1-agent"; }
# The next check must bring back a file that the baseline holds.
heals() {
    "$lab" exec h1 sh -ec 'mv /etc/node/peers /tmp/was'
    with "$new" heal now all -c agent
    "$lab" exec h1 sh -ec 'cmp /etc/node/peers /tmp/was; hostwright-agent heal resume >/dev/null'
    with "$new" status -c agent
}

"$lab" up 1 >/dev/null
"$old" pki init >/dev/null
with "$old" enroll all --heal-every 1d
with "$old" run "$play" --pin node
stored=$("$lab" exec h1 sh -c 'sha256sum /var/lib/hostwright/baselines/*')
"$lab" exec h1 sh -c 'echo an edit worth keeping >/etc/node/peers; hostwright-agent heal now >/dev/null
    grep -rq "an edit worth keeping" /var/lib/hostwright/kept'

for transport in ssh agent; do with "$new" run "$play" -c $transport --exit-on-change; done
heals; has_agent_of "$old"
# That agent would drop what a new baseline says of a task, and then heal blindly.
if (with "$new" run "$play" -c agent --pin node >/dev/null); then echo "the earlier agent took a new baseline"; exit 1; fi
grep -q 'to upgrade it' "$state/log"
if (with "$new" plan --rehearse "$play" -c agent >/dev/null); then echo "the earlier agent took a rehearsal"; exit 1; fi
grep -q 'does not know Request.rehearse' "$state/log"
echo "today's controller works with the earlier agent"

with "$new" enroll all
has_agent_of "$new"; heals
"$lab" exec h1 sha256sum --quiet --check <<<"$stored"
with "$new" run "$play" -c agent --exit-on-change --pin node
heals
echo "the agent is upgraded in place, and heals from the earlier baseline"

with "$new" history --path /etc/node/peers -n 0
copy=$(grep -o '/var/lib/hostwright/history/content/[0-9a-f]*' "$state/log" | tail -n1)
"$lab" exec h1 sh -ec "grep -qx 'an edit worth keeping' $copy; grep -q $copy /var/lib/hostwright/heal.log
    test ! -e /var/lib/hostwright/kept"
echo "the copy that its repair had kept is in the history"
