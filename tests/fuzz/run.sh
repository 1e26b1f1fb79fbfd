#!/bin/bash
# run.sh [TARGET...]: fuzz each parser for SECONDS_EACH (600), and print how many inputs it took. Needs cargo-fuzz.
# What fails is left in artifacts/.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")"
[ -e Cargo.lock ] || cp ../../Cargo.lock .   # the versions that are shipped
# The code has no `unsafe`, so it does without a sanitizer, and with that without a nightly compiler.
fuzz() { cargo fuzz "$1" --fuzz-dir . --sanitizer none --release --debug-assertions --codegen-units 16 "${@:2}"; }

# seed TARGET: each line of the input as a file, with its escapes undone.
seed() { local n=0 line; while IFS= read -r line; do n=$((n + 1)); printf %b "$line" >"corpus/$1/seed$n"; done; }

mkdir -p artifacts
for target in targets/*.rs; do mkdir -p "corpus/$(basename "$target" .rs)"; done
printf '%s\n' "[web]\\nw[01:3:2].a:22 x='a b' y=[1] # c\\n[web:vars]\\na={'b': 1}\\n[site:children]\\nweb" | seed ini_inventory
printf '%s\n' 'web[0:2]:&site:!w1' '~(w|d).*,db[-1]' '[::1]:22,w*' | seed host_pattern
printf '%s\n' "a=\"b c\\\\n\" d={{ e | f('g h') }} echo \\\\x41 chdir=/" | seed pairs
grep -rhE '\{[{%]' ../conformance/cases --include='*.yml' --include='*.j2' | sed 's/^[^{]*//; s/\\/\\\\/g' | sort -u | seed template
# shellcheck disable=SC2016  # a vault's header
grep -rlF '$ANSIBLE_VAULT' ../conformance/cases | xargs cp -f -t corpus/vault --backup=numbered
printf '%s\n' '%TAG !e! tag:a,1:\n--- &a\n- {b: &b [1, !!str 2, !unsafe "c"], <<: {d: *b}}\n- |+\n  e\n- >-\n  f\n- ? g\n  : 0x1' | seed yaml
cp ../sources/sops/encrypted/* corpus/sops
printf '%s\n' 'UUID=1 /a\\040b xfs defaults 0 2\n/dev/a /a\\040b/ ext4 # c\r\nnone swap swap sw' | seed fstab
key='ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB'
printf '%s\n' "*.example,!db $key\\n@revoked * $key" "|1|AAAA|AAAA $key\\n@cert-authority [web.*]:2200 $key" | seed known_hosts
cp ../../agent/src/heal/store/*.golden corpus/baseline

fuzz build
[ $# -gt 0 ] || mapfile -t targets < <(basename -s .rs targets/*.rs)
status=0
for target in "$@" "${targets[@]}"; do
    log=artifacts/$target.log
    fuzz run "$target" -- -max_total_time="${SECONDS_EACH:-600}" -timeout=60 -max_len=8192 >"$log" 2>&1 || status=1
    echo "$target: $(grep -m1 '^Done' "$log" || echo "failed, see $log")"
done
exit $status
