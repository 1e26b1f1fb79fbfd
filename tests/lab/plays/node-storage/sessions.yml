# `longhorn_prerequisites` beside live iSCSI sessions and a running multipathd, in the VM.
- hosts: all
  gather_facts: false
  vars:
    cloned: iqn.1994-05.com.redhat:0123456789ab
    volume: iqn.2019-10.io.longhorn:volume
    maps: multipathd show paths raw format '%d %m' | grep -v '\[' | cut -d ' ' -f 1 | sort | xargs
  tasks:
    - name: A cloned name, and a multipathd that takes every disk
      shell: |
        set -e
        echo InitiatorName={{ cloned }} >/etc/iscsi/initiatorname.iscsi; systemctl restart iscsid
        rm /etc/multipath/conf.d/hostwright-longhorn.conf
        printf 'defaults {\n  find_multipaths no\n}\nblacklist {\n  devnode "^vd"\n}\n' >/etc/multipath.conf
        modprobe dm_multipath; systemctl start multipathd
    - name: A volume as sda, a SAN's disk as sdb, and one of Longhorn's make as sdc
      script: targets.sh {{ item }}
      loop: ["{{ volume }}", iqn.2020-01.org.example:san ACME, iqn.2020-01.org.example:alike]
    - shell: "{{ maps }}"
      register: before
      until: before.stdout == 'sda sdb sdc'
      retries: 30
    - name: Neither that disk nor the sessions are put at risk
      hostwright.node.longhorn_prerequisites: "{{ item.0 }}"
      loop: [[{}, would drop them], [{initiator_name: iqn.2020-01.org.example:new}, has live sessions]]
      register: refusal
      failed_when: item.1 not in refusal.msg | default('')
    - command: iscsiadm -m node -T iqn.2020-01.org.example:alike --logout
    - hostwright.node.longhorn_prerequisites:
      register: kept
    - name: Only the SAN's disk is left to multipathd
      shell: "{{ maps }}"
      register: after
      until: after.stdout == 'sdb'
      retries: 30
    - name: A volume is not taken for a blank disk
      hostwright.node.disk: {device: /dev/sda, mountpoint: /srv/data, fstype: ext4}
      register: refusal
      failed_when: "'looks like a Longhorn volume' not in refusal.msg | default('')"
    - shell: cat /etc/iscsi/initiatorname.iscsi; iscsiadm -m session | wc -l; multipath -t | grep -c -e '"^vd"' -e '"^IET"'
      register: seen
    - assert:
        that: kept.initiator_name == cloned and seen.stdout_lines == ['InitiatorName=' ~ cloned, '2', '2']
