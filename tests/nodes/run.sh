#!/bin/bash
# run.sh --disposable -i INVENTORY [OPTION...]: test the node modules on your own fresh Rocky or Ubuntu machines.
#
# Every host of the inventory is changed for good: its firewall, its container runtime, the disks that its variable
# `scratch_disks` lists, and last it becomes a cluster of its own. The options are those of `hostwright run`.
# Settings: HOSTWRIGHT, the program (by default it is built); PLAYS, some of the names below.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
[ "${1:-}" = --disposable ] || { sed -n '2,6s/^# \?//p' "$0"; exit 2; }
if [ -z "${HOSTWRIGHT:-}" ]; then
    cargo build --release --locked --manifest-path "$HERE/../../Cargo.toml"
    HOSTWRIGHT=${CARGO_TARGET_DIR:-$HERE/../../target}/release/hostwright
fi

verdicts=() status=0
for play in ${PLAYS:-firewall containerd nvidia disk raid longhorn kubernetes}; do
    if "$HOSTWRIGHT" run "$HERE/$play.yml" "${@:2}"; then verdicts+=("$play: passed"); else verdicts+=("$play: FAILED") status=1; fi
done
printf '%s\n' "${verdicts[@]}"
exit $status
