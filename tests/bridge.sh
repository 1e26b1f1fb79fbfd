#!/bin/bash
# bridge.sh [SERIES...]: run the tests that need Ansible, with each of these series of ansible.sh. No root is needed.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
for series in "${@:-core}"; do
    TEST_PYTHON=$(tests/ansible.sh "$series")
    export TEST_PYTHON
    cargo test --locked --workspace --test e2e --test conformance -- --ignored bridge
done
