- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - community.general.parted: "{{ item }}"
      loop:
        - {device: /dev/vdb}
        - {device: /dev/vdb, number: 1, state: present, label: gpt, name: first, part_end: 400MiB, fs_type: xfs}
        - {device: /dev/vdb, number: 2, state: present, label: gpt, name: two words, part_start: 400MiB, part_end: 60%, flags: [lvm]}
        - {device: /dev/vdb, number: 2, state: present, label: gpt, part_end: 800MiB, resize: true, unit: MiB}
        - {device: /dev/vdb, number: 2, state: present, label: gpt, part_end: 800MiB, resize: true, flags: [lvm]}
      register: done
    - import_tasks: ../record.yml
    # Ansible sets several flags in an order that differs from run to run.
    - community.general.parted: "{{ item }}"
      loop:
        - {device: /dev/vdb, number: 3, state: present, label: gpt, part_start: -100MiB, fs_type: ext4, flags: [esp], unit: s}
      register: done
    - {import_tasks: ../record.yml, vars: {skip: [script]}}
    - community.general.parted: "{{ item }}"
      loop:
        - {device: /dev/vdb, number: 3, state: absent, unit: GB}
        - {device: /dev/vdb, number: 3, state: absent, unit: compact}
        - {device: /dev/vdc, number: 1, state: present, part_end: 200MiB, flags: [boot], unit: "%"}
        - {device: /dev/vdc, number: 2, state: present, part_start: 200MiB, part_type: extended, unit: B}
        - {device: /dev/vdc, number: 5, state: present, part_start: 201MiB, part_end: 500MiB, part_type: logical, unit: cyl}
        - {device: /dev/vdc, unit: chs}
        - {device: /dev/nothing}
      register: done
    - import_tasks: ../record.yml

    - community.general.lvg: "{{ item }}"
      loop:
        - {vg: data, pvs: /dev/vdb2, pesize: 8}
        - {vg: data, pvs: "/dev/vdb2,/dev/disk/by-id/virtio-scratch3", pvresize: true}
        - {vg: data, pvs: [/dev/vdd], remove_extra_pvs: false}
        - {vg: other, pvs: /dev/vdd}
        - {vg: other, pvs: /dev/nothing}
        - {vg: other}
        - {vg: other, pvs: [/dev/vdc5, /dev/vdc1], pv_options: --dataalignment 2m, vg_options: --addtag one, pesize: 128K}
        - {vg: other, pvs: /dev/vdc5, reset_vg_uuid: true, reset_pv_uuid: true}
      register: done
    - {import_tasks: ../record.yml, vars: {show: "pvs -o pv_name,vg_name,pv_size,pe_start,vg_extent_size,vg_tags"}}
    - community.general.lvol: "{{ item }}"
      loop:
        - {vg: data, lv: one, size: 100, pvs: /dev/vdd}
        - {vg: data, lv: one, size: 100, shrink: false}
        - {vg: data, lv: one, size: 0.2g, shrink: false}
        - {vg: data, lv: one, size: 64m}
        - {vg: data, lv: one, size: 64m, force: true}
        - {vg: data, lv: one, size: +16M}
        - {vg: data, lv: one, size: -8M, force: true}
        - {vg: data, lv: two, size: 10%VG, opts: --addtag two}
        - {vg: data, lv: two, active: false}
        - {vg: data, lv: two, size: 25%VG}
        - {vg: data, lv: two, size: 25%VG}
        - {vg: data, lv: two, snapshot: copy, size: 16m}
        - {vg: data, lv: copy, state: absent}
        - {vg: data, lv: copy, state: absent, force: true}
        - {vg: data, lv: copy, state: absent}
        - {vg: data, thinpool: pool, size: 64m}
        - {vg: data, thinpool: pool, lv: thin, size: 128m}
        - {vg: data, lv: three}
        - {vg: nothing, lv: one, size: 8}
        - {vg: nothing, lv: one, state: absent}
        - {vg: other, lv: all, size: 100%FREE}
        - {vg: other, lv: all, size: 100%FREE, shrink: false}
        - {vg: other, lv: all, size: +100%FREE}
      register: done
    - import_tasks: ../record.yml
      vars: {skip: [stdout, stdout_lines], show: "lvs -o lv_name,vg_name,lv_size,lv_attr,pool_lv,lv_tags"}
    - community.general.lvg: "{{ item }}"
      loop:
        - {vg: other, state: inactive}
        - {vg: other, state: inactive}
        - {vg: other, state: active}
        - {vg: other, state: absent}
        - {vg: other, state: absent, force: true}
        - {vg: other, state: absent}
      register: done
    - import_tasks: ../record.yml

    - community.general.filesystem: "{{ item }}"
      loop:
        - {dev: /dev/vdb1, fstype: xfs, opts: -L first}
        - {dev: /dev/vdb1, fstype: ext4}
        - {dev: /dev/data/two, fstype: ext4, uuid: 01234567-89ab-cdef-0123-456789abcdef}
        - {dev: /dev/data/two, fstype: ext4, resizefs: true}
        - {dev: /dev/vdc1, state: absent}
        - {dev: /dev/vdc1, state: absent}
        - {dev: /dev/vdc1, fstype: vfat}
        - {dev: /dev/vdc1, fstype: btrfs, force: true}
        - {dev: /dev/vdc1, fstype: swap, force: true}
        - {dev: /dev/vdc1, fstype: swap, resizefs: true}
        - {dev: /dev/vdc1, state: absent}
        - {dev: /dev/vdc1, fstype: lvm}
        - {dev: /dev/vdc1, fstype: lvm, resizefs: true}
        - {dev: /dev/nothing, fstype: ext4}
        - {dev: /dev/nothing, state: absent}
      register: done
    - {import_tasks: ../record.yml, vars: {show: "blkid -s TYPE -s LABEL /dev/vdb1 /dev/vdc1; blkid /dev/data/two"}}

    - ansible.posix.mount: "{{ item }}"
      loop:
        - {path: /mnt/a b/c, src: LABEL=first, fstype: xfs, state: mounted}
        - {path: /mnt/a b/c, src: LABEL=first, fstype: xfs, state: mounted}
        - {path: /mnt/a b/c, src: LABEL=first, fstype: xfs, state: mounted, opts: noatime, boot: false, passno: 2}
        - {path: /mnt/two, src: /dev/data/two, fstype: ext4, state: present, dump: 1}
        - {path: /mnt/two, src: /dev/data/two, fstype: ext4, state: mounted, dump: 1}
        - {path: /mnt/two, state: remounted, opts: nodev}
      register: done
    - {import_tasks: ../record.yml, vars: {show: "cat /etc/fstab; grep ' /mnt' /proc/mounts; find /mnt -maxdepth 2 | sort"}}

    - community.general.lvol: {vg: data, lv: two, size: 400m, resizefs: true, shrink: false}
    - community.general.lvol: {vg: data, lv: two, size: +48m}
    - community.general.filesystem: "{{ item }}"
      loop: [{dev: /dev/data/two, fstype: ext4, resizefs: true}, {dev: /dev/vdb1, fstype: xfs, resizefs: true}]
      register: done
    - {import_tasks: ../record.yml, vars: {skip: [msg], show: "df --output=size /mnt/two"}}

    - setup: {gather_subset: "!all,!min,devices,caps,fibre_channel_wwn"}
    - name: Record the facts, without what is random, and with the holders in order
      shell: sed -E '/"holders":.\[$/,/\]/d; s/[0-9A-Za-z]{6}(-?[0-9A-Za-z]{4}){5}-?[0-9A-Za-z]{6,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/ID/g' >>/srv/results
      args:
        stdin: |-
          {% for name in ['devices', 'device_links', 'lvm', 'system_capabilities', 'system_capabilities_enforced', 'fibre_channel_wwn'] %}
          {{ name }} {{ ansible_facts[name] | to_nice_json }}
          {% endfor %}
          holders {{ ansible_facts.devices | dictsort | map('last') | map(attribute='holders') | map('sort') | list | to_json }}
    - {name: Start the second run afresh, shell: "umount /mnt/a*/c /mnt/two; vgremove -fy data; wipefs -a /dev/vd[bc]? /dev/vd[bcd]"}
