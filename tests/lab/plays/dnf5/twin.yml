- hosts: all
  gather_subset: min
  vars:
    loose: /share/samples/loose
  tasks:
    - dnf5: "{{ item }}"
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
        - {name: hw-virtual, state: absent}
        - {name: hw-real}
        - {name: hw-rival}
        - {name: hw-rival, allowerasing: true}
        - {name: hw-app, install_weak_deps: false}
        - {name: hw-app, state: absent}
        - {autoremove: true, state: latest}
        - {autoremove: true}
        - {name: hw-glob-*}
        - {name: hw-glob-b, state: removed}
        - {name: [hw-extra], enablerepo: extra}
        - {name: hw-extra, state: absent}
        - {name: hw-nothing}
        - {name: hw-broken}
        - {name: [hw-broken, hw-weak], skip_broken: true}
        - {name: [hw-nothing, hw-glob-b], skip_broken: true}
        - {name: hw-extra}
        - {name: hw-extra, enablerepo: [extra, unknown], disablerepo: "*"}
        - {name: "{{ loose }}/hw-loose-2.0.rpm"}
        - {name: "http://ctl:8880/samples/loose/hw-loose-2.0.rpm"}
        - {name: "{{ loose }}/hw-loose-1.0.rpm", allow_downgrade: true}
        - {name: "{{ loose }}/hw-unsigned-1.rpm"}
        - {name: "{{ loose }}/hw-unsigned-1.rpm", disable_gpg_check: true}
        - {name: "@Lab Tools"}
        - {name: "@hw-group"}
        - {name: "@hw-group", state: absent}
        - {name: "@hw-group", state: absent}
        - {name: hw-optional, download_only: true, download_dir: /opt/downloads}
        - {name: hw-lib, installroot: /var/other, releasever: 9, disable_gpg_check: true}
        - {name: hw-lib, installroot: /var/other, releasever: 9, nobest: true, disable_excludes: all, cacheonly: true}
        - {list: installed}
        - {name: hw-one, state: absent, exclude: hw-one}
        - {name: hw-glob-b, disable_plugin: unknown}
        - {name: hw-app, disable_plugin: expired-pgp-keys, lock_timeout: 1, auto_install_module_deps: false, conf_file: /etc/dnf/dnf.conf}
        - {name: hw-app, state: absent, sslverify: false, best: true, disable_excludes: main}
        - {update_cache: true}
        - {name: []}
        - {name: [hw-loose, hw-nothing], state: absent, autoremove: true}
        - {name: hw-glob-*, state: absent}
      register: done
      ignore_errors: true
    - {import_tasks: ../record.yml, vars: {show: ls /opt/downloads /var/other/opt}}

    - dnf5: "{{ item }}"
      check_mode: true
      loop: [{name: hw-app}, {name: hw-two, state: absent}, {name: hw-two}, {name: hw-two-1.0, allow_downgrade: true}]
      register: done
    - import_tasks: ../record.yml

    - dnf: "{{ item }}"
      loop: [{name: hw-app}, {list: hw-app}, {name: hw-app, state: absent, use_backend: dnf5}]
      register: done
    - import_tasks: ../record.yml
    - package: {name: "{{ item }}"}
      loop: [hw-app, hw-app]
      register: done
    - {import_tasks: ../record.yml, vars: {show: "echo {{ ansible_facts.pkg_mgr }} {{ ansible_facts.distribution_cpe_name }}"}}
