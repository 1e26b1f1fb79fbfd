# File work that needs root, and facts. Ansible leaves files behind when a write fails: give twin.sh IGNORE=.ansible_tmp
- hosts: all
  become: true
  gather_facts: false
  tasks:
    - stat: {path: /srv/files-False}
      register: earlier
    - name: Set the scene
      check_mode: false
      args: {creates: /srv/w}
      shell: |
        set -e
        mkdir -p /srv/w/shared /srv/w/tree/sub /srv/w/full /etc/ansible/facts.d; cd /srv/w
        chgrp adm shared; chmod 2775 shared; touch tree/sub/f; ln -s sub/f tree/link
        for name in owned setuid flagged under bound; do echo old > $name; done
        chown daemon:adm owned; chmod 640 owned; chmod 4755 setuid
        mount --bind under bound; mount -t tmpfs -o size=4k small full; echo old > full/f
        cd /etc/ansible/facts.d
        printf '[main]\nKey = value\n' > plain.fact
        printf '#!/bin/sh\necho \047{"n": [1, 2.5]}\047\n' > program.fact; chmod +x program.fact
        ip link add lab0 type bridge; ip addr add 10.99.0.1/24 brd + dev lab0; ip addr add 10.99.0.2/24 dev lab0
    - name: Set attributes
      file:
        path: /srv/w/{{ item.path }}
        state: "{{ item.state | default(omit) }}"
        src: "{{ item.src | default(omit) }}"
        owner: "{{ item.owner | default(omit) }}"
        group: "{{ item.group | default(omit) }}"
        mode: "{{ item.mode | default(omit) }}"
        follow: "{{ item.follow | default(omit) }}"
        recurse: "{{ item.recurse | default(omit) }}"
      loop:
        - {path: deep/er, state: directory, owner: daemon, group: "4", mode: "0750"}
        - {path: shared/sub, state: directory}
        - {path: setuid, owner: daemon, mode: "4755"}
        - {path: tree, recurse: true, owner: "1234", group: adm}
        - {path: own-link, src: owned, state: link, owner: bin, follow: false}
        - {path: owned, owner: nobody-at-all}
      register: attributes
      ignore_errors: true
    - name: Write files
      copy:
        dest: /srv/w/{{ item.dest }}
        content: "{{ item.content | default('new') }}"
        owner: "{{ item.owner | default(omit) }}"
        backup: "{{ item.backup | default(omit) }}"
        unsafe_writes: "{{ item.unsafe | default(omit) }}"
      loop:
        - {dest: owned, backup: true}
        - {dest: shared/f}
        - {dest: given, owner: daemon}
        - {dest: setuid}
        - {dest: bound}
        - {dest: bound, unsafe: true}
        - {dest: full/f, content: "{{ 'x' * 9000 }}"}
      loop_control: {label: "{{ item.dest }}"}
      register: written
      ignore_errors: true
    - name: Copy a tree to another owner
      copy: {src: /srv/w/tree, dest: /srv/w/twin/, remote_src: true, owner: bin}
    - name: Edit as another user
      lineinfile: {path: /srv/w/deep/er/own, line: mine, create: true}
      become_user: daemon
      vars: {ansible_pipelining: true}
    - setup:
    - name: Keep the results for comparison
      copy:
        dest: /srv/files-{{ ansible_check_mode }}
        force: false
        content: |
          {% for r in attributes.results + written.results %}
          {{ loop.index }}{% for key in (keys[:2] if r.failed or ansible_check_mode else keys) if key in r %} {{ key }}={{ r[key] }}{% endfor %}

          {% endfor %}
          {% for name in facts.split() %}
          {{ name }} {{ ansible_facts[name] | to_json(sort_keys=true) }}
          {% endfor %}
          {{ ansible_local | to_json(sort_keys=true) }}
          {{ ansible_facts.interfaces | sort }} {{ ansible_facts.date_time | sort }} {{ ansible_facts.all_ipv4_addresses | sort }}
          {% for name in ['lo', 'eth0', 'lab0'] %}
          {% for key in ['ipv4', 'type', 'mtu', 'active', 'promisc'] %} {{ ansible_facts[name][key] | to_json(sort_keys=true) }}{% endfor %}

          {% endfor %}
          {% for mount in ansible_facts.mounts | sort(attribute='mount') %}
          {{ mount.mount }} {{ mount.device }} {{ mount.fstype }} {{ mount.options }} {{ mount.size_total }} {{ mount | sort }}
          {% endfor %}
      vars:
        keys: [changed, failed, owner, group, uid, gid, mode, state]
        facts: >-
          apparmor architecture bios_vendor cmdline default_ipv4 default_ipv6 distribution distribution_file_path
          distribution_file_variety distribution_major_version distribution_minor_version distribution_release
          distribution_version dns domain effective_user_id fips form_factor fqdn hostname is_chroot iscsi_iqn kernel
          kernel_version lsb machine memtotal_mb nodename os_family pkg_mgr proc_cmdline processor processor_cores
          processor_count processor_nproc processor_threads_per_core processor_vcpus product_name python python_version
          selinux service_mgr ssh_host_key_rsa_public_keytype swaptotal_mb system systemd user_dir user_gecos user_id
          user_shell userspace_architecture userspace_bits virtualization_role virtualization_type
      check_mode: false
    - when: not ansible_check_mode and not earlier.stat.exists
      block:
        - shell: |
            stat -c '%n %U:%G %a' owned shared/f shared/sub setuid own-link twin/tree/sub/f deep/er/own
            cat under; echo; cat full/f; find . -name '.hostwright*'
          args: {chdir: /srv/w}
          register: seen
        - assert:
            that:
              - seen.stdout_lines == expected
              - written.results | map(attribute='failed') | list == [false, false, false, false, true, false, true]
              - ansible_local.plain.main.key == 'value' and ansible_local.program.n == [1, 2.5]
              - ansible_facts.os_family == 'Debian' and ansible_facts.default_ipv4.address == ansible_host
              - ansible_facts.lab0.ipv4.broadcast == '10.99.0.255'
              - ansible_facts.lab0.ipv4_secondaries[0].address == '10.99.0.2'
          vars:
            expected:
              - owned daemon:adm 640
              - shared/f root:adm 644
              - shared/sub root:adm 2755
              - setuid daemon:root 4755
              - own-link bin:root 777
              - twin/tree/sub/f bin:root 644
              - deep/er/own daemon:daemon 664
              - new
              - old
        - name: Write a file and flag it
          copy: {dest: /srv/w/flagged, content: new, attributes: +d}
        - command: lsattr /srv/w/flagged
          register: listed
        - assert: {that: "'d' in listed.stdout.split()[0]"}
