#!/bin/bash
# roles.sh: four public roles on two hosts, beside Volant, Ansible and a plain script. It takes about six minutes.
#
# Settings: as for run.sh, and ROUNDS (3). Each run's own figures are kept in $LAB/roles.json.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab} WORK=roles HOSTS=2
VOLANT_VERSION=0.1.0-alpha.13

if [ -z "${VOLANT:-}" ] && [ ! -x "$LAB/volant/bin/volant" ]; then
    cargo install --locked --root "$LAB/volant" "volant@$VOLANT_VERSION" "volant-agent@$VOLANT_VERSION"
    # It looks for its agent under the name of its own releases' target.
    ln -s volant-agent "$LAB/volant/bin/volant-agent-$(uname -m)-unknown-linux-musl"
fi
{
    RUNS=1 "$HERE/run.sh" ansible-tuned
    for _ in $(seq "${ROUNDS:-3}"); do
        RUNS=${RUNS:-7} "$HERE/run.sh" volant hostwright hostwright-agent
        RUNS=0 "$HERE/run.sh" script
    done
} >"$LAB/roles.json"

jq -rs '
    def median: map(.wall) | sort | .[(length - 1) / 2 | floor];
    def of($tool; $run): map(select(.tool == $tool and .run == $run)) | median;
    def tenths: . * 10 | floor / 10;
    if any(.status != 0) then error("a run failed: see bench.log") else . end
    | if map(select(.tool != "script").state) | unique | length > 1 then error("the tools left different states") else . end
    | of("script"; "first") as $script | of("volant"; "converged") as $volant
    | "| | First run | Beside the script | Converged | Beside Volant |", "|---|---|---|---|---|", "| `script` | \($script) s | | | |",
      (("ansible-tuned", "volant", "hostwright", "hostwright-agent") as $tool
       | of($tool; "first") as $first | of($tool; "converged") as $converged
       | "| `\($tool)` | \($first) s | \(($first / $script - 1) * 100 | round)% more | \($converged) s | \($volant / $converged | tenths)× |")
' "$LAB/roles.json"
