# Below it, each outside host is a folder with that host's own paths.
files_mirror: https://mirror.example.org/files
apt_mirror:
  uris: https://mirror.example.org/ubuntu
  suites: [noble, noble-updates, noble-security]
  components: [main, universe]
  signed_by: /usr/share/keyrings/ubuntu-archive-keyring.gpg
image_mirror: https://registry.example.org
upstream_dns_servers: [192.0.2.1]

# kubespray's names for these.
github_url: "{{ files_mirror }}/github.com"
dl_k8s_io_url: "{{ files_mirror }}/dl.k8s.io"
get_helm_url: "{{ files_mirror }}/get.helm.sh"
through_the_mirror: [{host: "{{ image_mirror }}", capabilities: [pull, resolve]}]
containerd_registries_mirrors:
  - {prefix: registry.k8s.io, mirrors: "{{ through_the_mirror }}"}
  - {prefix: docker.io, mirrors: "{{ through_the_mirror }}"}
  - {prefix: quay.io, mirrors: "{{ through_the_mirror }}"}
  - {prefix: ghcr.io, mirrors: "{{ through_the_mirror }}"}
