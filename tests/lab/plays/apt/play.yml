# apt against a repository of tiny packages, built on the host. Each row says what it should do on a fresh host.
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - stat: {path: /srv/apt-False}
      register: earlier
    - name: Build the repository
      check_mode: false
      args: {creates: /var/local/repo/Packages}
      shell: |
        set -e
        mkdir -p /var/local/repo /var/local/loose
        build() {
          root=$(mktemp -d); chmod 755 $root; mkdir $root/DEBIAN $root/etc
          echo "$2" > $root/etc/$1.conf; echo /etc/$1.conf > $root/DEBIAN/conffiles
          printf "Package: $1\nVersion: $2\nArchitecture: all\nMaintainer: lab\nDescription: test\n$3" > $root/DEBIAN/control
          printf '#!/bin/sh\n/usr/sbin/policy-rc.d x start 2>/dev/null; echo $? > /srv/policy-%s\n' $1 > $root/DEBIAN/postinst
          chmod 755 $root/DEBIAN/postinst
          dpkg-deb -b $root /var/local/${4:-repo}/$1_$2.deb
        }
        build hw-one 1.0-1; build hw-one 1.1-1; build hw-one 2.0-1
        build hw-two 1.0; build hw-two 2.0; build hw-lib 1; build hw-extra 1; build hw-loose-lib 1
        build hw-app 1 'Depends: hw-lib\nRecommends: hw-extra\n'
        build hw-real 1 'Provides: hw-virtual\n'
        build hw-glob-a 1; build hw-glob-b 1
        build hw-loose 1 'Depends: hw-loose-lib\n' loose; build hw-loose 2 '' loose
        rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] file:/var/local/repo ./' > /etc/apt/sources.list
        cd /var/local/repo; apt-ftparchive packages . > Packages; apt-get update
    - name: Manage packages
      apt:
        name: "{{ item.name | default(omit) }}"
        state: "{{ item.state | default(omit) }}"
        deb: "{{ item.deb | default(omit) }}"
        upgrade: "{{ item.upgrade | default(omit) }}"
        cache_valid_time: "{{ item.cache_valid_time | default(omit) }}"
        purge: "{{ item.purge | default(omit) }}"
        install_recommends: "{{ item.install_recommends | default(omit) }}"
        autoremove: "{{ item.autoremove | default(omit) }}"
        autoclean: "{{ item.autoclean | default(omit) }}"
        only_upgrade: "{{ item.only_upgrade | default(omit) }}"
        allow_downgrade: "{{ item.allow_downgrade | default(omit) }}"
        allow_change_held_packages: "{{ item.allow_change_held_packages | default(omit) }}"
        policy_rc_d: "{{ item.policy_rc_d | default(omit) }}"
        fail_on_autoremove: "{{ item.fail_on_autoremove | default(omit) }}"
      loop:
        - {name: hw-one=1.0*, policy_rc_d: 101, does: change}
        - {name: hw-one, cache_valid_time: 3600, does: nothing}
        - {name: hw-one=1.0-1, does: nothing}
        - {name: hw-one=1.*, does: change}
        - {name: hw-one>=1.0, does: nothing}
        - {name: hw-one>=1.2, does: change}
        - {name: hw-one=1.0-1, does: fail}
        - {name: hw-one=1.0-1, allow_downgrade: true, does: change}
        - {name: hw-one, state: latest, does: change}
        - {name: hw-one=9, does: fail}
        - {name: hw-none, does: fail}
        - {name: hw-none, state: absent, does: nothing}
        - {name: hw-two, only_upgrade: true, state: latest, does: nothing}
        - {name: [hw-two=1.0, bash], does: change}
        - {upgrade: safe, does: change}
        - {upgrade: dist, does: nothing}
        - {name: "*", state: latest, does: nothing}
        - {name: hw-virtual, does: change}
        - {name: hw-virtual, does: nothing}
        - {name: hw-glob-*, does: change}
        - {name: hw-glob-*, does: nothing}
        - {name: hw-glob-*, state: absent, does: change}
        - {name: hw-glob-a, state: absent, does: nothing}
        - {name: hw-glob-a, state: absent, purge: true, does: change}
        - {name: hw-app, install_recommends: false, does: change}
        - {name: hw-app, state: absent, does: change}
        - {autoremove: true, purge: true, does: change}
        - {autoremove: true, does: nothing}
        - {autoclean: true, does: nothing}
        - {deb: /var/local/loose/hw-loose_1.deb, does: change}
        - {deb: /var/local/loose/hw-loose_1.deb, does: nothing}
        - {deb: "file:///var/local/loose/hw-loose_2.deb", does: change}
        - {deb: /var/local/loose/hw-loose_1.deb, does: fail}
        - {name: [], does: nothing}
        - {name: hw-one, state: fixed, does: nothing}
      register: done
      ignore_errors: true
    - name: Refresh the lists
      apt: {update_cache: true}
      register: refreshed
    - name: Keep the results for comparison
      copy:
        dest: /srv/apt-{{ ansible_check_mode }}
        force: false
        content: |
          {% for r in done.results + [refreshed] %}
          {{ loop.index }}{% for key in keys if key in r %} {{ key }}={{ r[key] | to_json }}{% endfor %}

          {% endfor %}
      vars:
        keys: [changed, failed]
      check_mode: false
    - when: not ansible_check_mode and not earlier.stat.exists
      block:
        - shell: dpkg-query -W -f '${Package} ${Version} ${db:Status-Status}\n' 'hw-*' | grep -v not-installed
          register: seen
        - assert:
            that: item.item.does == ('fail' if item.failed else 'change' if item.changed else 'nothing')
            quiet: true
          loop: "{{ done.results }}"
          loop_control: {label: "{{ item.item }}"}
        - assert:
            that: seen.stdout_lines == expected and refreshed.cache_updated
          vars:
            expected:
              - hw-app 1 config-files
              - hw-glob-b 1 config-files
              - hw-loose 2 installed
              - hw-loose-lib 1 installed
              - hw-one 2.0-1 installed
              - hw-real 1 installed
              - hw-two 2.0 installed
