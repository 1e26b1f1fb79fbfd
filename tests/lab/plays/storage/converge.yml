# Each task has its own device, since check mode cannot see what an earlier task would have made.
- hosts: all
  gather_facts: false
  tasks:
    - community.general.parted: {device: /dev/vdb, number: 3, state: present, part_start: 700MiB, name: third, flags: [lvm]}
    - community.general.lvg: {vg: new, pvs: /dev/vdc}
    - community.general.lvol: {vg: old, lv: new, size: 100%FREE}
    - community.general.filesystem: {dev: /dev/old/grown, fstype: ext4, resizefs: true}
    - community.general.filesystem: {dev: /dev/vdb2, fstype: xfs}
    - ansible.posix.mount: {path: /mnt/grown, src: /dev/old/grown, fstype: ext4, state: mounted}
