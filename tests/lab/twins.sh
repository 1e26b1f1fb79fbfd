#!/bin/bash
# twins.sh [NAME...]: compare hostwright with Ansible on these plays, or on all of them. Needs root and Ansible.
#
# Settings: ANSIBLE and HOSTWRIGHT, the two commands; NAME, as for hosts.sh; ROLES, a folder with geerlingguy's
# ansible-role-security, ansible-role-containerd and ansible-role-mysql, dev-sec's ssh_hardening, ANXS's postgresql and
# ansistrano's deploy. The bridge uses the Python beside ANSIBLE.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/hostwright-lab}
ANSIBLE=${ANSIBLE:-$(dirname "$("$HERE/../ansible.sh" 2.22)")/ansible-playbook}
export HOSTWRIGHT_PYTHON=${ANSIBLE%/*}/python
HOSTWRIGHT=${HOSTWRIGHT:-${CARGO_TARGET_DIR:-$HERE/../../target}/debug/hostwright run}
wanted=" $* " ran=0 status=0

# [SETUP=...] [IGNORE=...] twin FOLDER[/PLAYBOOK] [ARGS...]: a folder's own `kind` and `setup.sh` are the defaults.
twin() {
    local folder=$HERE/plays/${1%%/*} play=play.yml
    [[ $wanted == "  " || $wanted == *" ${1%%/*} "* ]] || return 0
    [[ $1 != */* ]] || play=${1#*/}
    echo "== $1"; ran=$((ran + 1))
    KINDS=${KINDS:-$(cat "$folder/kind" 2>/dev/null || true)} SETUP=${SETUP:-$(cat "$folder/setup.sh" 2>/dev/null || true)} \
        OUT=$LAB/twins/${1%.yml} "$HERE/twin.sh" "$ANSIBLE" "$HOSTWRIGHT" "$folder/$play" "${@:2}" || status=1
}

"$HERE/samples.sh"
"$HERE/tools.sh"

twin apt
# Ansible leaves gpg's own folder behind, and ssh-keygen's copy of a known_hosts file.
IGNORE='^/root/\.gnupg' twin dnf-family/twin.yml
twin dnf5/twin.yml
IGNORE='^/root/\.gnupg' twin apt-family/twin.yml
IGNORE='^/opt/known\.old' twin system/twin.yml
twin mount/twin.yml
twin everyday/twin.yml
# firewalld's copy of each file as it was before its last write.
IGNORE='^/etc/firewalld/.*\.old' twin firewall/twin.yml
# These boot the VM or a cluster, and take long: they run only when they are named.
if [ $# -gt 0 ]; then
    # Emulated, Python takes many seconds to start. Mitogen runs Ansible's modules in one process.
    plain=$ANSIBLE mitogen=$(echo "${ANSIBLE%/bin/*}"/lib/python*/site-packages/ansible_mitogen/plugins/strategy)
    ANSIBLE="env ANSIBLE_TIMEOUT=120 $plain"
    [ ! -d "$mitogen" ] || ANSIBLE="env ANSIBLE_STRATEGY=mitogen_linear ANSIBLE_STRATEGY_PLUGINS=$mitogen $ANSIBLE"
    # LVM's records hold times and random ids.
    IGNORE='^/etc/lvm/(archive|backup)' twin storage/twin.yml
    # Ansible makes an empty file for a module that has no parameters.
    IGNORE='^/etc/modprobe\.d/overlay\.conf' twin kernel/twin.yml
    twin ufw/twin.yml
    ANSIBLE=$plain
    [[ $wanted != *" api "* ]] || "$HERE/repo.sh" python-kubernetes python3-kubernetes python3-jsonpatch python3-yaml >/dev/null
    # A cluster's own files differ from one to the next, so only the results are compared.
    PREPARE="HELM=3 $HERE/k8s.sh single" IGNORE='^/' twin api/twin.yml
fi
# Git's own files hold times, and two programs never compress alike: the play records what the archives hold.
IGNORE='/\.git/|^/opt/(bare|apart\.git|packed)/|^/opt/tls/' twin transfers/twin.yml
# Keys are random: the play records what each file says.
IGNORE='^/opt/pki/' twin certificates/twin.yml

if [ -z "${ROLES:-}" ]; then
    [[ $wanted != "  " && $wanted != *"-roles "* ]] || echo "== the public roles: not run, since ROLES is not set"
else
    "$HERE/repo.sh" role-packages fail2ban unattended-upgrades >/dev/null
    ALONE=1 "$HERE/repo.sh" role-containerd containerd >/dev/null
    ANSIBLE_ROLES_PATH=$ROLES IGNORE='^/etc/pam\.d/sshd\s[0-9a-f]{64}' \
        twin public-roles/twin.yml -e ansible_user=ops -e ansible_become_password=labpass
    "$HERE/repo.sh" role-databases default-mysql-server python3-mysqldb python3-pymysql postgresql-17 \
        postgresql-client-17 python3-psycopg2 locales ca-certificates curl gnupg lsb-release python3-debian rsync acl >/dev/null
    export ANSIBLE_ROLES_PATH=$ROLES
    twin bridged-roles/mysql.yml -e ansible_user=ops -e ansible_become_password=labpass
    # A package makes this key at random.
    IGNORE='/ssl-cert-snakeoil\.(pem|key)\s[0-9a-f]{64}' \
        twin bridged-roles/postgresql.yml -e ansible_user=ops -e ansible_become_password=labpass
    twin bridged-roles/deploy.yml
fi

[ $ran -gt 0 ] || { echo "no such play:$wanted" >&2; exit 2; }
exit $status
