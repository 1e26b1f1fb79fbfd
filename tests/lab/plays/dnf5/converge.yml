- hosts: all
  gather_facts: false
  tasks:
    - rpm_key: {key: "http://ctl:8880/keys/other.asc"}
    - package: {name: [hw-one-1.0, hw-virtual, /share/samples/loose/hw-loose-1.0.rpm]}
    - dnf5: {name: ["@Lab Tools", hw-extra], enablerepo: [signed, unknown]}
    - dnf: {name: [hw-two, hw-epoch], state: latest, update_cache: true}
    - dnf5: {name: hw-glob-*, state: absent, exclude: hw-glob-b}
