#!/bin/bash
# make-sops.sh FOLDER: throwaway keys, files that sops encrypts with them, and in printed/ what sops decrypts them to.
set -euo pipefail
plain=$(dirname "$(readlink -f "$0")")/sops/plain
mkdir -p "$1"/{keys,encrypted,printed}
cd "$1"
rm -f keys/*
for name in first second third; do age-keygen -o keys/$name.txt 2>/dev/null; done
ssh-keygen -q -N '' -C throwaway -t ed25519 -f keys/ed25519
ssh-keygen -q -N '' -C throwaway -t rsa -b 2048 -f keys/rsa
first=$(age-keygen -y keys/first.txt) second=$(age-keygen -y keys/second.txt) third=$(age-keygen -y keys/third.txt)
SOPS_AGE_KEY=$(cat keys/*.txt)
export SOPS_AGE_KEY

# seal NAME PLAIN RULE: RULE is a creation rule's lines.
seal() {
    echo "creation_rules: [{$3}]" >rules.yml
    sops --config rules.yml encrypt "$plain/$2" >"encrypted/$1"
    sops decrypt "encrypted/$1" >"printed/$1"
}
for file in app.{yml,json,env,ini,txt} documents.yml; do seal "$file" "$file" "age: $first"; done
seal unencrypted-suffix.yml app.yml "age: $first, unencrypted_suffix: s"
seal encrypted-suffix.yml app.yml "age: $first, encrypted_suffix: _secret"
seal unencrypted-regex.yml app.yml "age: $first, unencrypted_regex: '^(db|when|day)$'"
seal encrypted-regex.yml app.yml "age: $first, encrypted_regex: '^pass|_secret$', mac_only_encrypted: true"
seal unencrypted-comment.yml app.yml "age: $first, unencrypted_comment_regex: 'sops:plain'"
seal encrypted-comment.yml app.yml "age: $first, encrypted_comment_regex: 'sops:enc|is nearest|usual one'"
seal recipients.json app.json "key_groups: [{age: [$second, $first, $(cut -d' ' -f1,2 keys/ed25519.pub), $(cut -d' ' -f1,2 keys/rsa.pub)]}]"
seal groups.json app.json "shamir_threshold: 2, key_groups: [{age: [$first]}, {age: [$second]}, {age: [$third]}]"
sops decrypt --output-type json encrypted/app.yml >printed/app.yml.as-json
sops decrypt --output-type yaml encrypted/app.json >printed/app.json.as-yaml
rm keys/*.pub rules.yml
