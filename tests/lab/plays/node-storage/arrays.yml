# Whole devices, adoption, wipes and remnants, on the VM's blank disks.
- hosts: all
  gather_facts: false
  vars:
    three: [/dev/vdd1, /dev/vdd2, /dev/vdd3]
    data: {devices: "{{ three }}", level: 5, mountpoint: /srv/data, fstype: ext4}
    mirror: {devices: [/dev/vdb, /dev/vdc], size: 32MiB, name: md1, mountpoint: /srv/mirror, fstype: ext4}
    uuid: 11111111-2222-4333-8444-555555555555
  module_defaults:
    hostwright.node.raid: {initramfs: false}
  tasks:
    - name: Somebody's array, stopped; a dos table; and a filesystem in free space
      shell: |
        set -e
        printf 'label: gpt\nsize=24M\nsize=24M\nsize=24M\nsize=24M\n' | sfdisk --lock -q /dev/vdd
        printf 'label: dos\nsize=8M\n' | sfdisk --lock -q /dev/vdb
        mkfs.ext4 -q -U {{ uuid }} -E offset=9437184 -F /dev/vdb 16M
        udevadm settle
        mdadm --create /dev/md9 --run --homehost=elsewhere --level=5 --raid-devices=3 {{ three | join(' ') }}
        mkdir /tmp/old; echo kept >/tmp/old/data; mkfs.ext4 -q -d /tmp/old /dev/md9
        mdadm --wait /dev/md9 || true
        udevadm settle; mdadm --stop /dev/md9
    - name: Refusals
      hostwright.node.raid: "{{ item.0 }}"
      loop:
        - ["{{ data | combine({'devices': ['/dev/vda', '/dev/vdc'], 'level': 1}) }}", is the system disk]
        - ["{{ data | combine({'devices': ['/dev/vdd1', '/dev/vdc'], 'level': 1}) }}", No array is made over a member]
        - ["{{ data | combine({'devices': ['/dev/vdd', '/dev/vdd4'], 'level': 1}) }}", one disk twice]
        - ["{{ data | combine({'level': 0}) }}", is a raid5 of 3 devices]
        - ["{{ mirror }}", "free space of /dev/vdb holds ext4 at 9 MiB"]
      register: refusal
      failed_when: item.1 not in refusal.msg | default('')

    - name: Adopt it
      hostwright.node.raid: "{{ data }}"
      register: adopted
    - name: Renumber it
      shell: |
        set -e
        grep -qx kept /srv/data/data
        umount /srv/data; udevadm settle; mdadm --stop {{ adopted.device }}
        mdadm --assemble /dev/md99 --config=none {{ three | join(' ') }}
    - name: Know it again
      hostwright.node.raid: "{{ data }}"
      register: renumbered
    - name: Lose a disk altogether
      shell: grep -qx kept /srv/data/data && mdadm /dev/md99 --fail /dev/vdd3 --remove /dev/vdd3 && partx -d --nr 3 /dev/vdd
    - name: Report that
      hostwright.node.raid: "{{ data }}"
      register: degraded
    - name: Give it up
      shell: partx -a --nr 3 /dev/vdd; umount /srv/data; udevadm settle; mdadm --stop --scan
    - name: Make each other level over it
      include_tasks: level.yml
      loop: [6, 10, 0]

    - name: A mirror in a dos table and on a blank disk
      hostwright.node.raid: "{{ mirror | combine({'wipe': uuid}) }}"
      register: made
    - name: Look
      shell: grep -c ^ARRAY /etc/mdadm/mdadm.conf; sfdisk -d /dev/vdb | grep -c type=; sfdisk -d /dev/vdc | head -n 1
      register: seen
    - assert:
        that:
          - adopted is changed and not adopted.degraded
          - renumbered.device == '/dev/md99' and renumbered.array_uuid == adopted.array_uuid
          - degraded is not changed and degraded.degraded and degraded.members == three[:2]
          - made.device == '/dev/md1' and made.members == ['/dev/vdb2', '/dev/vdc1'] and made.uuid != uuid
          - "seen.stdout_lines == ['2', '2', 'label: gpt']"
