#!/bin/bash
# run.sh [samples|secrets|galaxy]...: tests against the real sops, Vault, OpenTofu and Ansible. See README.md.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
cd "$HERE/../.."
for program in sops age-keygen ssh-keygen tofu vault openssl git ansible-playbook ansible-galaxy; do
    command -v $program >/dev/null || { echo "$program is missing: see tests/sources/README.md" >&2; exit 1; }
done
if [ -z "${HOSTWRIGHT:-}" ]; then
    cargo build --workspace
    HOSTWRIGHT=$(readlink -f "${CARGO_TARGET_DIR:-target}/debug/hostwright")
fi
export HOSTWRIGHT
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

[ $# -gt 0 ] || set -- samples secrets galaxy
for part in "$@"; do
    echo "== $part"
    mkdir "$work/$part"
    if [ "$part" = samples ]; then
        "$HERE/make-sops.sh" "$work/samples/sops"
        "$HERE/make-terraform.sh" "$work/samples/terraform"
        FRESH_SAMPLES=$work/samples cargo test --workspace --test e2e -- sops:: terraform::
    else
        # Nothing of the user's own Vault, keys or Galaxy servers may be found.
        (cd "$work/$part" && env -i PATH="$PATH" HOME="$PWD" LANG=C.UTF-8 HOSTWRIGHT="$HOSTWRIGHT" "$HERE/$part.sh")
    fi
done
echo "== Passed"
