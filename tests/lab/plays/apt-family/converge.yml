- hosts: all
  gather_facts: false
  tasks:
    - apt: {name: hw-app}
    - apt_key: {url: "http://ctl:8880/keys/other.asc", keyring: /etc/apt/trusted.gpg.d/other.gpg}
    - apt_repository: {repo: "deb [signed-by=/share/keys/lab.gpg] http://ctl:8880/samples/deb noble stable"}
    - deb822_repository: {name: flat, uris: "http://ctl:8880/samples/deb", suites: ./, signed_by: "http://ctl:8880/keys/lab.asc"}
    - dpkg_selections: {name: sudo, selection: hold}
    - debconf: {name: hw-app, question: hw-app/flag, vtype: boolean, value: true}
    - community.general.alternatives: {name: hw, path: /usr/bin/true, link: /usr/local/bin/hw}
    - pip: {name: hw-app, extra_args: --no-index --find-links /share/samples/wheels, break_system_packages: true}
    - {name: Read the packages, package_facts: {}}
    - {name: Read one of them, assert: {that: "packages.sudo[0].source == 'apt'"}}
