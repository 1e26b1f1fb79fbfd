gateway:
  hosts:
    gate: {ansible_host: 192.0.2.2}
# Each gets its address from its config. `lease` is where it answers while it is fresh.
talos:
  hosts:
    node1: {address: 198.51.100.11, mac: "02:00:00:00:00:11", lease: 198.51.100.111}
    node2: {address: 198.51.100.12, mac: "02:00:00:00:00:12", lease: 198.51.100.112}
    node3: {address: 198.51.100.13, mac: "02:00:00:00:00:13", lease: 198.51.100.113}
