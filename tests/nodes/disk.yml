# `disk` on the first of `scratch_disks`, which must be blank and have 400 MiB. It is blank again afterwards.
# `disk_args` holds more arguments, such as `mirror`.
- hosts: all
  gather_facts: false
  become: true
  vars:
    device: "{{ scratch_disks[0] }}"
    point: /srv/hostwright-test/disk
    wanted: {device: "{{ device }}", mountpoint: "{{ point }}"}
  module_defaults:
    hostwright.node.disk: "{{ disk_args | default({}) }}"
  tasks:
    - name: Stop unless the disk is blank
      shell: "[ -b {{ device | quote }} ] && [ -z \"$(wipefs {{ device | quote }})\" ] && cat /etc/fstab"
      register: fstab
      changed_when: false

    - name: Preview
      hostwright.node.disk: "{{ wanted }}"
      check_mode: true
      register: preview
    - name: Put a file where a mount would hide it
      shell: "[ ! -e {{ point }} ] && mkdir -p {{ point }}-full && touch {{ point }}-full/stray"
    - name: Give bad input
      hostwright.node.disk: "{{ wanted | combine(item.0) }}"
      loop:
        - [{device: /dev/hostwright-missing}, does not exist]
        - [{device: /etc/fstab}, not a block device]
        - [{mountpoint: "{{ point }}-full"}, "has files in it, such as 'stray'"]
        - [{mountpoint: /proc}, is mounted at /proc]
        - [{mountpoint: data}, full path]
        - [{mkfs_opts: -f}, cannot have -f]
      register: refusal
      failed_when: item.1 not in refusal.msg | default('')
    - name: Nothing has been written
      shell: "[ -z \"$(wipefs {{ device | quote }})\" ] && cat /etc/fstab"
      register: untouched
      failed_when: untouched.rc != 0 or untouched.stdout != fstab.stdout

    - name: Give the disk somebody's data
      command: mkfs.ext4 -q -U 11111111-2222-4333-8444-555555555555 {{ device | quote }} 32M
    - name: It is refused, unless wipe names it
      hostwright.node.disk: "{{ wanted | combine(item) }}"
      loop: [{}, {adopt: true}, {fstype: ext4}, {wipe: 99999999-2222-4333-8444-555555555555}]
      register: refusal
      failed_when: refusal.msg | default('') is not search('holds ext4.*wipe.*11111111-2222')
    - name: Wipe, format and mount
      hostwright.node.disk: &wipes
        device: "{{ device }}"
        mountpoint: "{{ point }}"
        wipe: 11111111-2222-4333-8444-555555555555
      register: first
    - name: Write data
      shell: echo kept >{{ point }}/data
    - name: Again
      hostwright.node.disk: *wipes
      register: second
    - name: A mounted disk is not wiped, whatever is named
      hostwright.node.disk: {device: "{{ device }}", mountpoint: "{{ point }}-other", wipe: "{{ first.uuid }}"}
      register: refusal
      failed_when: ("is mounted at " ~ point) not in refusal.msg | default('')
    - name: Lose the mount and its line
      mount: {path: "{{ point }}", state: absent}
    - name: The filesystem is known by its label
      hostwright.node.disk: *wipes
      register: third
    - name: Look
      shell: cat {{ point }}/data; findmnt -no FSTYPE {{ point }}; cat /etc/fstab
      register: seen
    - assert:
        that:
          - preview is changed and first is changed and second is not changed and third is changed
          - first.uuid == second.uuid and first.uuid == third.uuid
          - seen.stdout_lines == ['kept', 'xfs'] + fstab.stdout_lines + [line]
      vars:
        line: UUID={{ first.uuid }} {{ point }} xfs defaults,nofail 0 0

    - name: Damage the filesystem's first block
      shell: umount {{ point }} && dd if=/dev/zero of={{ device | quote }} bs=512 count=1 conv=fsync status=none
    - name: It looks blank, and is not formatted again
      hostwright.node.disk: *wipes
      register: refusal
      failed_when: refusal.msg | default('') is not search('has lost its filesystem.*wipe.*' ~ first.uuid)
    - name: A repair brings the data back
      shell: xfs_repair {{ device | quote }} && mount {{ device | quote }} {{ point }} && grep -x kept {{ point }}/data

    - name: Unmount
      mount: {path: "{{ point }}", state: absent}
    - name: Leave the disk blank
      shell: wipefs --all {{ device | quote }} && rm -r {{ point }}-full
