#!/bin/bash
# examples.sh HOSTWRIGHT: examples/kubeadm-gitlab has no finding of `check` or of ansible-lint, which must be on the PATH.
set -euo pipefail
hostwright=$(readlink -f "${1:?usage: examples.sh HOSTWRIGHT}")
work=$(mktemp -d); trap 'rm -rf "$work"' EXIT
cp -R "$(dirname "$(readlink -f "$0")")/../examples/kubeadm-gitlab/." "$work"   # ansible-lint writes there
cd "$work"

"$hostwright" doc --mock-modules | diff <(grep -v '^#' .ansible-lint) - ||
    { echo "examples/kubeadm-gitlab/.ansible-lint is stale: it should list what \`doc --mock-modules\` prints" >&2; exit 1; }
"$hostwright" check playbooks/*.yml 2>&1 | tee "$work/.findings"
grep -qx '0 errors, 0 warnings' .findings
PYTHONWARNINGS=ignore ansible-lint --offline --strict </dev/null
