#!/bin/bash
# tools.sh: fetch, once, the programs that only some tests need. On a host: dpkg -i /share/tools/*.deb
set -euo pipefail
LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}
[ -e "$LAB/share/tools/InRelease" ] ||
    "$(dirname "$(readlink -f "$0")")/repo.sh" tools git rsync zip xz-utils bzip2 zstd python3-cryptography >/dev/null
[ -e "$LAB/share/gfs2/InRelease" ] || "$(dirname "$(readlink -f "$0")")/repo.sh" gfs2 gfs2-utils >/dev/null
[ -e "$LAB/share/lsb/InRelease" ] || "$(dirname "$(readlink -f "$0")")/repo.sh" lsb lsb-release >/dev/null
