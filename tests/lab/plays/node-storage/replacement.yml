# A mirror of the VM's first two disks loses the second, and gets the third. `more` holds further arguments.
- hosts: all
  gather_facts: false
  vars:
    disk: /dev/disk/by-id/virtio-scratch
    mirror: "{{ {'devices': [disk ~ 1, disk ~ 2], 'name': 'md1', 'mountpoint': '/models', 'initramfs': false} | combine(more) }}"
    mended: "{{ mirror | combine({'devices': [disk ~ 1, disk ~ 3], 'replacement': disk ~ 3}) }}"
    lost: "{{ disk }}2{{ '-part1' if more.size is defined else '' }}"
    read: echo 3 >/proc/sys/vm/drop_caches; cksum /models/data
  tasks:
    - hostwright.node.raid: "{{ mirror }}"
    - name: Write data
      shell: head -c 20M /dev/urandom >/models/data; sync; mdadm --wait /dev/md1; {{ read }}
      register: before
    - name: A healthy mirror takes no replacement
      hostwright.node.raid: "{{ mended }}"
      register: refusal
      failed_when: "'no member of /dev/md1 has failed' not in refusal.msg | default('')"

    - name: Lose a member, and leave something on the new disk
      shell: set -e; mdadm /dev/md1 --fail $(realpath {{ lost }}); mkswap {{ disk }}3; udevadm settle
    - name: Give bad input
      hostwright.node.raid: "{{ mended | combine(item.0) }}"
      loop:
        - [{}, holds swap]
        - [{replacement: "{{ disk }}2"}, is not one of devices]
        - [{devices: "{{ mirror.devices }}", replacement: "{{ disk }}2"}, is itself a member]
        - [{devices: ["{{ disk }}1", /dev/missing], replacement: /dev/missing}, does not exist]
      register: refusal
      failed_when: item.1 not in refusal.msg | default('')
    - name: Blank it, and slow the rebuild
      shell: |
        set -e
        wipefs {{ disk }}3 | grep swap
        wipefs --all {{ disk }}3
        echo 1 >/sys/block/md1/md/sync_speed_min
        echo 100 >/sys/block/md1/md/sync_speed_max
    - name: A blank disk that is not named stays out
      hostwright.node.raid: "{{ mended | combine({'replacement': omit}) }}"
      register: unnamed
    - hostwright.node.raid: "{{ mended }}"
      check_mode: true
      register: preview
    - name: Neither has written
      shell: '[ -z "$(wipefs {{ disk }}3)" ]'

    - name: Replace
      hostwright.node.raid: "{{ mended }}"
      register: first
    - shell: echo system >/sys/block/md1/md/sync_speed_max
    - name: Wait for the rebuild
      hostwright.node.raid: "{{ mended }}"
      register: second
      until: second.rebuild_percent is undefined
      retries: 100
      delay: 3
    - name: Read the data from the new member alone
      shell: set -e; mdadm /dev/md1 --fail {{ second.members[0] }} >&2; {{ read }}
      register: after
    - assert:
        that:
          - unnamed is not changed and unnamed.degraded
          - preview is changed and first is changed and second is not changed
          - first.rebuild_percent < 100 and not second.degraded and second.sync_action == 'idle'
          - second.members | map('regex_replace', '1$', '') == ['/dev/vdb', '/dev/vdd']
          - after.stdout == before.stdout

    - mount: {path: /models, state: absent}
    - name: Leave the disks blank
      shell: |
        set -e
        udevadm settle
        mdadm --stop /dev/md1
        sed -i '\,/dev/md1 ,d' /etc/mdadm/mdadm.conf
        for disk in {{ disk }}[123]; do
          wipefs --all $(lsblk -nrpo NAME $disk | sort -r)
          dd if=/dev/zero of=$disk bs=1M count=16 conv=fsync status=none
        done
        udevadm settle
