#!/bin/bash
# Builds the agent as it is shipped, with LTO, and checks its size and glibc symbols. It takes minutes.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."
LIMIT=12000000

cargo build --locked --profile dist -p hostwright-agent
agent=${CARGO_TARGET_DIR:-target}/dist/hostwright-agent
size=$(stat -c %s "$agent")
echo "$agent is $size bytes"
[ "$size" -lt $LIMIT ] || { echo "it must stay under $LIMIT" >&2; exit 1; }
tests/glibc.sh "$agent"
