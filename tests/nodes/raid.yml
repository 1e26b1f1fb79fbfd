# `raid` in the free space of the first two of `scratch_disks`, which must be blank and have 1 GiB. The host is
# rebooted, and the disks are blank again afterwards. `raid_args` holds more arguments, such as `mirror`.
- hosts: all
  gather_facts: false
  become: true
  vars:
    disks: "{{ scratch_disks[:2] }}"
    each: for disk in {{ disks | map('quote') | join(' ') }}
    point: /srv/hostwright-test/mirror
    old: /srv/hostwright-test/old
    wanted: {devices: "{{ disks }}", size: 400MiB, name: hwtest, mountpoint: "{{ point }}"}
    # The boot code, the table's identity, the two earlier partitions' entries, and all of their bytes.
    earlier: >-
      {{ each }}; do head -c 446 $disk | cksum; sfdisk --dump $disk | grep -E '^label|name="(one|two)"' | sed 's/^[^ ]* ://';
      dd if=$disk bs=1M skip=1 count=48 iflag=direct status=none | cksum; done
  module_defaults:
    hostwright.node.raid: "{{ raid_args | default({}) }}"
  tasks:
    - name: Stop unless the disks are blank
      shell: "{{ each }}; do [ -b $disk ] && [ -z \"$(wipefs $disk)\" ] || exit 1; done"
      changed_when: false
    - name: Put the disks to use
      shell: |
        set -e
        {{ each }}; do
          head -c 440 /dev/urandom >$disk
          printf 'label: gpt\nsize=32MiB, name=one\nsize=16MiB, name=two\n' | sfdisk --lock -q $disk
          udevadm settle
          set -- $(lsblk -nrpo NAME $disk | sort)
          mkfs.ext4 -q $2
          dd if=/dev/urandom of=$3 bs=1M count=16 conv=fsync status=none
          mkdir -p {{ old }}/${2##*/}
          mount -o ro $2 {{ old }}/${2##*/}
        done
    - name: Note what they hold
      shell: "{{ earlier }}"
      register: before

    - name: Preview
      hostwright.node.raid: "{{ wanted }}"
      check_mode: true
      register: preview
    - name: Find another name for the first disk
      command: realpath {{ disks[0] | quote }}
      register: real
    - name: Give bad input
      hostwright.node.raid: "{{ wanted | combine(item.0) }}"
      loop:
        - [{size: 900TB}, too little free space]
        - [{size: 100MiB}, xfs needs 300]
        - [{size: null}, is mounted at]
        - [{devices: ["{{ disks[0] }}", "{{ real.stdout }}"]}, lists one disk twice]
        - [{devices: ["{{ disks[0] }}", /dev/hostwright-missing]}, does not exist]
        - [{level: 5}, needs 3 devices]
        - [{mountpoint: "{{ old }}"}, has files in it]
      register: refusal
      failed_when: item.1 not in refusal.msg | default('')
    - name: Nothing has been written
      shell: "{{ each }}; do [ $(sfdisk --dump $disk | grep -c start=) = 2 ] || exit 1; done"

    - name: Build the mirror
      hostwright.node.raid: "{{ wanted }}"
      register: first
    - name: Write data
      shell: echo kept >{{ point }}/data
    - reboot:
    - name: Wait for the mount, which a boot does not wait for
      command: cat {{ point }}/data
      register: data
      until: data.stdout == 'kept'
      retries: 60
      delay: 2
    - name: Again
      hostwright.node.raid: "{{ wanted }}"
      register: second
    - name: See what they hold now
      shell: "{{ earlier }}"
      register: after
    - name: The array has its name
      shell: "[ $(realpath /dev/md/hwtest) = $(findmnt -no SOURCE {{ point }}) ]"

    - name: Lose a member
      shell: mdadm --wait /dev/md/hwtest; mdadm /dev/md/hwtest --fail {{ second.members[1] }}
    - name: That is reported
      hostwright.node.raid: "{{ wanted }}"
      register: third
    - assert:
        that:
          - preview is changed and first is changed and second is not changed and third is not changed
          - after.stdout == before.stdout and before.stdout_lines | length == 12
          - first.uuid == second.uuid and first.array_uuid == second.array_uuid
          - second.members | length == 2 and not first.degraded and not second.degraded
          - third.degraded and third.members == second.members[:1]

    - name: Unmount
      mount: {path: "{{ point }}", state: absent}
    - name: Leave the disks blank
      shell: |
        set -e
        mdadm --stop /dev/md/hwtest
        for list in /etc/mdadm.conf /etc/mdadm/mdadm.conf; do [ ! -e $list ] || sed -i '\,/dev/md/hwtest ,d' $list; done
        {{ each }}; do
          # Where a new array would find the old filesystem.
          dd if=/dev/zero of=$disk bs=1M seek=49 count=8 conv=fsync status=none
          udevadm settle
          wipefs --all $(lsblk -nrpo NAME $disk | sort -r)
        done
        rm -r {{ old }}
