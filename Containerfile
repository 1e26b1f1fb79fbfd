# The image for GitLab jobs: see docs/gitlab.md.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# The agent is built alone, which leaves out the features that only the controller needs.
RUN cargo build --locked --profile dist -p hostwright-agent \
 && install -D -t /out target/dist/hostwright-agent \
 && cargo build --locked --profile dist -p hostwright \
 && install -D -t /out target/dist/hostwright \
 && tests/glibc.sh /out/hostwright /out/hostwright-agent

# kubectl must be within one minor version of the cluster.
ARG KUBECTL_VERSION=1.33.4
ARG HELM_VERSION=3.19.0
WORKDIR /downloads
RUN arch=$(dpkg --print-architecture) \
 && kubectl=https://dl.k8s.io/release/v$KUBECTL_VERSION/bin/linux/$arch/kubectl \
 && helm=helm-v$HELM_VERSION-linux-$arch.tar.gz \
 && curl -fsSL --remote-name-all "$kubectl" "$kubectl.sha256" "https://get.helm.sh/$helm" "https://get.helm.sh/$helm.sha256sum" \
 && echo "$(cat kubectl.sha256)  kubectl" | sha256sum --check \
 && sha256sum --check "$helm.sha256sum" \
 && tar -xzf "$helm" \
 && install -t /out kubectl "linux-$arch/helm"

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client rsync sshpass \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/ /usr/local/bin/
