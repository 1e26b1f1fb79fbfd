# What examples/homelab needs in the lab, where the gateway is h1.
ansible_host: 10.77.0.11
ansible_user: root
ansible_ssh_private_key_file: key
web: http://10.77.0.1:8880/homelab/
upstream_dns: [10.77.0.1]
