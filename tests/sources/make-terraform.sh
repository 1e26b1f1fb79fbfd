#!/bin/bash
# make-terraform.sh FOLDER: applies terraform/project with OpenTofu, and keeps its state in both formats, and encrypted.
set -euo pipefail
project=$(dirname "$(readlink -f "$0")")/terraform/project
mkdir -p "$1"
out=$(readlink -f "$1") work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$project"/. "$work"
cd "$work"
unset TF_CLI_CONFIG_FILE
{ tofu init && tofu apply -auto-approve; } >/dev/null
cp terraform.tfstate "$out"
tofu show -json >"$out/show.json"
TF_ENCRYPTION='key_provider "pbkdf2" "k" { passphrase = "a throwaway passphrase" }
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
state { method = method.aes_gcm.m }' tofu apply -auto-approve -state=sealed -target=terraform_data.gateway >/dev/null
cp sealed "$out/encrypted.tfstate"
