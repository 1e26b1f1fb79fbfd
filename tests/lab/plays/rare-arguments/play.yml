- hosts: all
  gather_facts: false
  tasks:
    - name: A program that asks on its terminal gets the password
      expect: {command: passwd typist, responses: {(?i)password: a long sesame}}
    - expect:
        command: setpriv --reuid nobody su typist -c whoami
        responses: {Password: a long sesame}
      register: typed
      failed_when: typed.stdout_lines[-1] != 'typist'

    - deb822_repository: "{{ {'uris': 'http://ctl:8880/none', 'suites': 'a', 'enabled': false} | combine(item) }}"
      loop: [{name: New_Name v1.2, include: [a, b]}, {name: Old_Name, exclude: c, install_python_debian: true}, {name: ../C++}]
      register: sources
    - assert:
        that:
          - sources.results | map(attribute='dest') | map('basename') == ['New_Name-v1.2.sources', 'old-name.sources', 'c.sources']
          - "'Enabled: no\nInclude: a b\n' in sources.results.0.repo and 'Exclude: c\n' in sources.results.1.repo"

    - community.general.filesystem: "{{ {'dev': '/var/shared.img', 'fstype': 'gfs2'} | combine(item) }}"
      loop: [{}, {label: "lab:one"}, {label: "lab:two"}, {uuid: 11111111-1111-4111-8111-111111111111}]
      register: made
      ignore_errors: true
    - {command: blkid -p /var/shared.img, register: found}
    - community.general.parted: {device: /var/disk.img, number: 1, state: present, unit_preserve_case: true}
      register: table
    - assert:
        that:
          - made.results.0.stderr is search('lock table') and made.results | map(attribute='changed') == [false, true, false, true]
          - found.stdout is search('LABEL="lab:one" UUID="11111111-')
          - table.disk.unit == table.partitions.0.unit == 'KiB'

    - community.crypto.openssl_privatekey: "{{ item }}"
      loop:
        - {path: /opt/ml.key, type: ML-DSA-44}
        - {path: /opt/ml.key, type: ML-DSA-44}
        - {path: /opt/ml.key, type: ML-DSA-65}
        - {path: /opt/ml.raw, type: ML-DSA-87, format: raw}
        - {path: /opt/ml.raw, type: ML-DSA-87, format: raw}
      register: keys
    - community.crypto.x509_certificate: {path: /opt/ml.crt, privatekey_path: /opt/ml.key, provider: selfsigned}
    - shell: |
        set -e; cd /opt
        openssl verify -check_ss_sig -trusted ml.crt ml.crt
        openssl x509 -in ml.crt -text | grep -q ML-DSA-65
        [ $(wc -c <ml.raw) = 32 ]
    - assert:
        that:
          - keys.results | map(attribute='changed') == [true, false, true, true, false]
          - keys.results.0.fingerprint | length == 14

    - name: A rule is found with its extension loaded twice, and written with it loaded once
      iptables: {chain: OUTPUT, jump: RETURN, uid_owner: "!5", gid_owner: 6, state: "{{ item }}"}
      loop: [present, absent, present, present]
      register: rules
    - {command: iptables -S OUTPUT, register: listed}
    - assert:
        that:
          - rules.results | map(attribute='changed') == [false, true, true, false]
          - listed.stdout_lines[1:] == ['-A OUTPUT -m owner ! --uid-owner 5 --gid-owner 6 -j RETURN']

    - name: A preview refuses what the run would
      community.general.sudoers: {name: bad, user: ops, commands: ALL, defaults: nonsense}
      check_mode: true
      register: rule
      failed_when: rule.stderr is not search('nonsense')
