#!/bin/bash
# ansible.sh [SERIES]: print the path of a Python that has this series of Ansible, which is installed the first time.
#
# core (the default) is the newest ansible-core for this machine's Python, without collections.
# 2.22 is the reference, with Ansible's collections. It needs micromamba, for its Python. Any other is that ansible-core.
set -euo pipefail
series=${1:-core}
folder=${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-ansible/$series
mkdir -p "$folder"
exec 7>"$folder.lock"; flock 7
if [ ! -e "$folder/finished" ]; then
    python=python3
    case $series in
        core) wanted=(ansible-core) ;;
        2.22)
            [ -x "$folder-python/bin/python" ] || micromamba create -qy -p "$folder-python" -c conda-forge python=3.13 >&2
            python=$folder-python/bin/python wanted=(ansible==15.0.0 mitogen netaddr jmespath passlib hvac) ;;
        *) wanted=("ansible-core==$series.*") ;;
    esac
    "$python" -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "${wanted[@]}" >&2
    touch "$folder/finished"
fi
echo "$folder/bin/python"
