# Careless commands that reach the kernel if the copy leaks. Never run them on a lab host, which shares this machine's.
- hosts: all
  gather_facts: false
  become: true
  vars:
    works:
      - sysctl -w vm.swappiness=7 kernel.panic=7
      - grep -x kept /boot/efi/kept && echo new >/boot/efi/kept
      - reboot
      - systemctl poweroff
    fails:
      - date -s 2001-01-01
      - hwclock --systohc
      - modprobe dummy
      - modprobe -r vfat || rmmod loop
      - ip link add careless type dummy
      - python3 -c 'import socket; socket.socket(socket.AF_TIPC, socket.SOCK_RDM)'
      - swapoff /swap
      - echo b >/proc/sysrq-trigger
      - echo 1 >/proc/irq/default_smp_affinity
      - chmod 600 /proc/version
      - echo never >/sys/kernel/mm/transparent_hugepage/enabled
      - echo 1 >/sys/block/vdc/queue/nomerges
      - mount -o remount,rw /sys
      - fsfreeze -f /data
      - dmesg --clear
      - python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL(None).reboot(0x1234567) != 0)'
      # add_key, to root's own keyring
      - python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL(None).syscall(248, b"user", b"careless", b"x", 1, -4) < 0)'
  tasks:
    - name: Works
      shell: set -e; {{ item }}
      loop: "{{ works }}"
    - name: Fails
      shell: "{{ item }}"
      loop: "{{ fails }}"
      register: tried
      failed_when: tried.rc in [0, 127]
    - name: Module
      community.general.modprobe: {name: br_netfilter, persistent: present}
    - name: Its setting
      sysctl: {name: net.bridge.bridge-nf-call-iptables, value: 1}
    - name: Volumes
      lvg: {vg: careless, pvs: /dev/vdd}
    - name: Reboot
      reboot:
