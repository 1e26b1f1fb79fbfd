- hosts: all
  gather_facts: false
  tasks:
    - rpm_key: {key: "http://ctl:8880/keys/other.asc"}
    - yum_repository: {name: new, file: old, description: New, baseurl: "http://ctl:8880/nothing", enabled: false}
    - package: {name: [hw-one-1.0, hw-virtual, /share/samples/loose/hw-loose-1.0.rpm]}
    - yum: {name: ["@Lab Tools", "@hw-module:1/common"]}
    - dnf: {name: hw-two, state: latest, update_cache: true}
    - dnf: {name: hw-glob-*, state: absent}
    - community.general.dnf_versionlock: {name: hw-epoch}
