# shellcheck shell=bash
# As kubernetes.sh, with the minor version before: where an upgrade starts.

# shellcheck source=/dev/null
. "$HERE/mirrors/kubernetes.sh"
export PROGRAMS=/share/older

gather() { "$HERE/k8s.sh" older; }
