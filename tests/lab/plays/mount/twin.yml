- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - ansible.posix.mount: "{{ item }}"
      loop:
        - {path: /mnt/a b/c, src: tmpfs, fstype: tmpfs, state: mounted}
        - {path: /mnt/a b/c, src: tmpfs, fstype: tmpfs, state: mounted}
        - {path: /mnt/a b/c, src: tmpfs, fstype: tmpfs, state: mounted, opts: "noatime,size=9m", boot: false, passno: 2}
        - {path: /mnt/a b/c, state: remounted, opts: nodev}
        - {path: /mnt/two, src: tmpfs, fstype: tmpfs, state: present, dump: 1, opts: noauto}
        - {path: /mnt/two, src: tmpfs, fstype: tmpfs, state: mounted, opts: mode=700}
        - {path: /mnt/two, state: remounted}
        - {path: /mnt/bound, src: /opt, fstype: none, opts: bind, state: mounted}
        - {path: /mnt/bound, src: /opt, fstype: none, opts: bind, state: mounted}
        - {path: /mnt/bound, state: absent}
        - {path: /mnt/bound, state: absent}
        - {path: /mnt/brief, src: tmpfs, fstype: tmpfs, opts: size=4m, state: ephemeral}
        - {path: /mnt/brief, src: tmpfs, fstype: tmpfs, opts: size=8m, state: ephemeral}
        - {path: /mnt/brief, src: /dev/nothing, fstype: xfs, state: ephemeral}
        - {path: /mnt/brief, state: unmounted}
        - {path: /mnt/brief, state: unmounted}
        - {path: /mnt/bad/deep, src: /dev/nothing, fstype: ext4, state: mounted}
        - {path: none, src: /swap1, fstype: swap, opts: sw, state: present}
        - {path: none, src: /swap2, fstype: swap, opts: sw, state: present}
        - {path: none, src: /swap1, fstype: swap, state: absent}
        - {path: swap, src: /swap3, fstype: swap, state: present}
        - {name: swap, fstype: swap, state: absent_from_fstab}
        - {path: /data, src: "nfs:/a", fstype: nfs, state: present, fstab: /opt/new/fstab}
      register: done
    - {import_tasks: ../record.yml, vars: {show: "cat /etc/fstab; grep ' /mnt' /proc/mounts; find /mnt | sort"}}

    - ansible.posix.mount: {path: /mnt/quiet, src: tmpfs, fstype: tmpfs, state: present, opts: mode=700, opts_no_log: true}
