#!/bin/bash
# table.sh: every case of node-baseline beside its peer, as the table of docs/performance.md. It takes about ten minutes.
#
# Settings: as for run.sh. Each run's own figures are kept in $LAB/bench.json.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}

# beside PEER RUNS: short runs vary more, so hostwright gets more of them.
beside() {
    RUNS=$2 "$HERE/run.sh" "$1"
    RUNS=11 "$HERE/run.sh" hostwright hostwright-agent
}

{
    HOSTS=1 beside ansible-tuned 3
    HOSTS=10 beside ansible-tuned 1
    HOSTS=1 DELAY=25 beside mitogen 3
} >"$LAB/bench.json"

jq -rs '
    def median: map(.wall) | sort | .[(length - 1) / 2 | floor];
    def of($tool): map(select(.tool == $tool)) | median;
    if any(.status != 0) then error("a run failed: see bench.log") else . end
    | if group_by(.hosts) | any(map(.state) | unique | length > 1) then error("the tools left different states") else . end
    | "| Case | Peer | Over SSH | Resident agent |", "|---|---|---|---|",
      (group_by([.delay, .hosts, .run])[] | .[0] as $peer | of($peer.tool) as $time
       | [of("hostwright", "hostwright-agent") | "\(.) s, \($time / . | floor)×"] as [$ssh, $agent]
       | "| \($peer.hosts) hosts, \($peer.delay * 2) ms, \($peer.run) | `\($peer.tool)` \($time) s | \($ssh) | \($agent) |")
' "$LAB/bench.json"
