- hosts: all
  gather_subset: min
  vars:
    keys: http://ctl:8880/keys
    loose: /share/samples/loose
  tasks:
    - rpm_key: "{{ item }}"
      loop:
        - {key: "{{ keys }}/other.asc", fingerprint: "0000"}
        - {key: /share/keys/other.asc, fingerprint: "{{ lookup('file', lookup('env', 'LAB') + '/share/keys/other.id') }}"}
        - {key: "{{ keys }}/other.asc"}
        - {key: "{{ lookup('file', lookup('env', 'LAB') + '/share/keys/other.id')[-8:] }}", state: absent}
        - {key: /share/keys/other.asc, state: absent}
        - {key: /etc/hostname}
        - {key: DEADBEEF}
        - {key: "{{ keys }}/lab.asc"}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml

    - yum_repository: "{{ item }}"
      loop:
        - {name: one, description: One, baseurl: ["http://a/$basearch", "http://b/%20"], enabled: false, gpgcheck: true,
           gpgkey: "file:///a", exclude: [kube*, cri-tools], includepkgs: a, priority: 5, ip_resolve: 4, mode: "0640"}
        - {name: two, file: one, description: Two, metalink: "http://c", enabled: false, module_hotfixes: true,
           ca_cert: /ca, validate_certs: false, countme: true}
        - {name: three, description: Three, mirrorlist: "http://c", enabled: false}
        - {name: three, description: Three, mirrorlist: "http://d", enabled: false, mode: "0600"}
        - {name: three, state: absent}
        - {name: three, state: absent}
        - {name: signed, description: Signed, baseurl: "http://ctl:8880/samples/extra", enabled: false,
           repo_gpgcheck: true, gpgkey: "{{ keys }}/lab.asc"}
        - {name: four, description: Four}
        - {name: four, baseurl: "http://a"}
        - {name: four, description: Four, baseurl: "http://a", reposdir: /nowhere}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: cat /etc/yum.repos.d/one.repo}}

    - dnf: "{{ item }}"
      loop:
        - {name: hw-one-1.0}
        - {name: hw-one}
        - {name: "*", state: latest, security: true}
        - {name: hw-one-1.0}
        - {name: hw-one-1.0, allow_downgrade: true}
        - {name: hw-one >= 1.1, state: installed}
        - {name: "hw-two-1.0-1.el9.noarch, hw-epoch-3:1.0"}
        - {list: hw-two}
        - {list: updates}
        - {list: repos}
        - {name: [hw-two, hw-lib], state: latest, update_only: true}
        - {name: "*", state: latest, exclude: hw-epoch}
        - {name: hw-epoch, state: latest, exclude: hw-epoch}
        - {name: [hw-epoch, hw-virtual], state: latest}
        - {name: hw-virtual}
        - {name: /opt/hw-real}
        - {name: hw-optional, state: absent}
        - {name: hw-virtual, state: absent}
        - {name: hw-real}
        - {name: hw-rival}
        - {name: hw-rival, allowerasing: true}
        - {name: hw-app, install_weak_deps: false}
        - {name: hw-app, state: absent}
        - {autoremove: true, state: latest}
        - {autoremove: true}
        - {name: hw-glob-*, state: latest}
        - {name: hw-glob-b, state: removed}
        - {name: hw-glob-*}
        - {name: [hw-extra], enablerepo: signed}
        - {name: hw-extra, state: absent}
        - {name: hw-nothing}
        - {name: hw-broken}
        - {name: [hw-broken, hw-nothing, hw-weak], skip_broken: true}
        - {name: hw-extra}
        - {name: hw-extra, enablerepo: [extra, unknown], disablerepo: "*"}
        - {name: "{{ loose }}/hw-loose-2.0.rpm"}
        - {name: "http://ctl:8880/samples/loose/hw-loose-2.0.rpm"}
        - {name: "{{ loose }}/hw-loose-1.0.rpm"}
        - {name: "{{ loose }}/hw-loose-1.0.rpm", allow_downgrade: true}
        - {name: "{{ loose }}/hw-unsigned-1.rpm"}
        - {name: "{{ loose }}/hw-unsigned-1.rpm", disable_gpg_check: true}
        - {name: "@Lab Tools"}
        - {name: "@hw-group"}
        - {name: "@hw-group", state: absent}
        - {name: "@hw-group", state: absent}
        - {name: "@hw-module:1/common"}
        - {name: "@hw-module:1/common"}
        - {name: hw-optional, download_only: true, download_dir: /opt/downloads}
        - {name: hw-lib, installroot: /var/other, releasever: 9, disable_gpg_check: true, disable_plugin: versionlock}
        - {name: hw-lib, installroot: /var/other, releasever: 9, nobest: true, disable_excludes: all, cacheonly: true}
        - {name: [hw-one, hw-extra], state: absent, exclude: hw-one}
        - {update_cache: true}
        - {name: []}
        - {name: [hw-loose, hw-nothing], state: absent, autoremove: true}
        - {name: hw-glob-*, state: absent}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml

    - community.general.dnf_versionlock: "{{ item }}"
      loop:
        - {name: hw-one}
        - {name: [hw-one, hw-glob-a]}
        - {name: hw-future-9.*, raw: true}
        - {name: hw-two-1.0, state: excluded}
        - {name: hw-glob-a, state: absent}
        - {name: hw-glob-a, state: absent}
        - {state: clean}
        - {state: clean}
      register: done
      ignore_errors: true
    - import_tasks: ../record.yml

    - package: {name: hw-lib}
    - yum: {name: hw-lib, state: absent}
    - package_facts: {manager: rpm}
    - shell: cat >>/srv/results
      args: {stdin: "{{ [packages['hw-epoch'], ansible_facts.packages['hw-one'], packages | sort] | to_json(sort_keys=true) }}"}
