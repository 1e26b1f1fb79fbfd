# Every name and address by which anyone reaches the API. Add to it, and run cluster.yml again.
supplementary_addresses_in_ssl_keys: [api.example.org]

flux_version: 2.8.8
flux_source:
  url: https://gitea.example.org/mirrors/fleet
  path: clusters/closed
  username: flux
chart_registry: charts.example.org
# Read once by flux.yml: gitea_token, registry_user and registry_password.
flux_secrets: "{{ lookup('community.hashi_vault.vault_kv2_get', 'clusters/closed').secret }}"
