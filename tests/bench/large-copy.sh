#!/bin/bash
# large-copy.sh: copy a large file to a lab host twice. Prints the peak memory of each side, and the bytes sent.
#
# Settings: MEGABYTES (2048), HOSTWRIGHT (the program). The host is `ops` with sudo, so two agent processes carry it.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab} NAME=${NAME:-large}
STATE=$LAB/run/$NAME lab=$HERE/../lab/hosts.sh

received() { "$lab" exec h1 cat /sys/class/net/eth0/statistics/rx_bytes; }

[ ! -e "$STATE" ] || { echo "lab '$NAME' is in use: set another NAME" >&2; exit 2; }
trap '"$lab" down' EXIT
"$lab" up 1 >/dev/null
head -c "${MEGABYTES:-2048}M" /dev/urandom >"$STATE/large"
# The second task adds up the peaks of the agent's processes, which are still there.
cat >"$STATE/play.yml" <<'END'
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - copy: {src: large, dest: /srv/large}
    - shell: for pid in $(pgrep -f '(serve|work)-stdio'); do cat /proc/$pid/status; done | awk '/^VmHWM/ {kb += $2} END {print kb}' >/srv/kb
END
for run in first second; do
    before=$(received)
    figures=$("$lab" ctl python3 "$HERE/measure.py" "${HOSTWRIGHT:-hostwright}" run -i "$STATE/inventory.ini" \
        "$STATE/play.yml" -e ansible_user=ops -e ansible_become_password=labpass)
    jq -c "{run: \"$run\", status, wall, controller_mb: .peak_mb, host_mb: ($("$lab" exec h1 cat /srv/kb) / 1024 | round),
            sent_mb: ($(($(received) - before)) / 1e6 * 100 | round / 100)}" <<<"$figures"
done
[ "$(sha256sum <"$STATE/large")" = "$("$lab" exec h1 sh -c 'sha256sum </srv/large')" ]
