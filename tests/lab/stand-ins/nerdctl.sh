#!/bin/sh
# Stands in for nerdctl and crictl, which Debian and conda-forge lack, as far as kubespray's cluster.yml calls them.
case "${0##*/} $*" in
    *" completion"*) echo "# no completions" ;;
    "nerdctl -n k8s.io images "*) exec /usr/local/bin/ctr -n k8s.io images list --quiet ;;
    "nerdctl -n k8s.io pull --quiet "*)
        # With --hosts-dir, ctr would speak TLS to a plain mirror.
        mirrored=$(sed -n 's|^.host."http://\(.*\)".$|\1|p' "/etc/containerd/certs.d/${5%%/*}/hosts.toml")/${5#*/}
        /usr/local/bin/ctr -n k8s.io images pull --local --plain-http "$mirrored" >/dev/null &&
            /usr/local/bin/ctr -n k8s.io images tag "$mirrored" "$5" ;;
    "crictl pods "*) ;;   # it lists none, so kubespray restarts no static pod
    *) echo "the stand-in does not know: ${0##*/} $*" >&2; exit 64 ;;
esac
