ansible_user: "{{ lookup('env', 'SSH_USER') }}"
ansible_become_password: "{{ lookup('env', 'SUDO_PASSWORD') }}"

# kubectl and Helm run here, as the SSH user.
manager: "{{ groups.manager_nodes | first }}"
manager_packages: [tar]
timezone: Etc/UTC
os_upgrade: false

traefik_port_map:
  minio-s3: {port: 10001, protocol: tcp, namespace: minio, service: minio, service_port: 9000}
  minio-console: {port: 10002, protocol: http, namespace: minio, service: minio-console, service_port: 9001}
  grafana: {port: 10003, protocol: http, namespace: logging, service: grafana, service_port: 80}
  longhorn:
    port: 10004
    protocol: http
    namespace: longhorn-system
    service: longhorn-frontend
    service_port: 80
    basic_auth: longhorn-users # a Secret in the namespace traefik, with htpasswd lines under `users`

minio_size: 100Gi
minio_buckets: [backups, artifacts]

gitlab_url: https://gitlab.example.com
gitlab_token: "{{ lookup('env', 'GITLAB_TOKEN') }}"
fleet: {project: platform/fleet, branch: main, path: clusters/prod}
gitlab_agent:
  name: prod
  kas_address: wss://gitlab.example.com/-/kubernetes-agent/
  config:
    ci_access:
      groups: [{id: platform}]
