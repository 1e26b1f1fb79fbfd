# `longhorn_prerequisites` on a host whose iSCSI name came with its image. `longhorn_args` holds more arguments.
- hosts: all
  gather_facts: false
  become: true
  vars:
    given: "{{ longhorn_args | default({}) }}"
    cloned: iqn.1994-05.com.redhat:0123456789ab
    longhorn_disks:
      - {device: /dev/sdb, mountpoint: /mnt/longhorn1}
      - {device: /dev/sdc, mountpoint: /mnt/longhorn2, name: fast, tags: [ssd], storage_reserved: 1024}
  module_defaults:
    hostwright.node.longhorn_prerequisites: "{{ longhorn_args | default({}) }}"
  tasks:
    - name: Give the host a cloned name, and a root that is not shared
      shell: |
        set -e
        mkdir -p /etc/iscsi
        printf '# kept\nInitiatorName={{ cloned }}\n' >/etc/iscsi/initiatorname.iscsi
        mount --make-private /
        getenforce || true
      register: selinux
    - name: Preview
      hostwright.node.longhorn_prerequisites: {disks: "{{ longhorn_disks }}"}
      check_mode: true
      register: preview
    - name: Give bad input
      hostwright.node.longhorn_prerequisites: "{{ item.0 }}"
      loop:
        - [{disks: [{mountpoint: /mnt/a}, {mountpoint: /mnt/a/}]}, mount point /mnt/a/ twice]
        - [{disks: [{device: /dev/a, mountpoint: /a}, {device: /dev/a, mountpoint: /b}]}, one disk twice]
        - [{disks: [{mountpoint: /a, tags: [no good]}]}, cannot be a tag]
        - [{initiator_name: node1}, must be unique]
      register: refusal
      failed_when: item.1 not in refusal.msg | default('')
    - name: Nothing has been written
      shell: grep -q {{ cloned }} /etc/iscsi/initiatorname.iscsi && [ $(findmnt -no PROPAGATION /) = private ]

    - name: Prepare the node
      hostwright.node.longhorn_prerequisites: {disks: "{{ longhorn_disks }}"}
      register: first
    - name: Again, for a node without disks
      hostwright.node.longhorn_prerequisites:
      register: second
    - name: Look
      shell: |
        set -e
        cat /etc/iscsi/initiatorname.iscsi
        findmnt -no PROPAGATION /
        systemctl is-active {{ unit }}
        systemctl is-enabled {{ unit }}
        getenforce || true
        for module in {{ given.kernel_modules | default(['iscsi_tcp', 'dm_crypt', 'nfs']) | join(' ') }}; do
          test -d /sys/module/$module
          grep -qrx $module /etc/modules-load.d
        done
        if command -v multipath >/dev/null && [ -e /etc/multipath.conf ]; then multipath -t | grep -qF '^VIRTUAL-DISK'; fi
      vars:
        unit: "{{ given.iscsid_unit | default('iscsid.service') }}"
      register: seen
    - assert:
        that:
          - preview is changed and first is changed and second is not changed
          - first.initiator_name != cloned
          - first.initiator_name == preview.initiator_name and first.initiator_name == second.initiator_name
          - seen.stdout_lines == ['# kept', 'InitiatorName=' ~ first.initiator_name, 'shared', 'active', 'enabled']
            + selinux.stdout_lines
          - "first.labels == {'node.longhorn.io/create-default-disk': 'config'}"
          - first.annotations['node.longhorn.io/default-disks-config'] | from_json == disks
          - second.labels == {} and second.annotations == {}
      vars:
        disks:
          - {path: /mnt/longhorn1, allowScheduling: true}
          - {path: /mnt/longhorn2, allowScheduling: true, name: fast, tags: [ssd], storageReserved: 1024}
