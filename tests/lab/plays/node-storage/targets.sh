#!/bin/sh
# targets.sh NAME [VENDOR]: serve a disk like a Longhorn volume inside the VM, and log in to it.
set -eu
modprobe -a iscsi_target_mod target_core_file
disk=/sys/kernel/config/target/core/fileio_0/${1##*:} target=/sys/kernel/config/target/iscsi/$1/tpgt_1
mkdir -p "$disk" "$target/lun/lun_0" "$target/np/127.0.0.1:3260"
echo "fd_dev_name=/root/${1##*:}.img,fd_dev_size=33554432" >"$disk/control"
echo 1 >"$disk/enable"
cat /proc/sys/kernel/random/uuid >"$disk/wwn/vpd_unit_serial"
echo "${2:-IET}" >"$disk/wwn/vendor_id"
echo VIRTUAL-DISK >"$disk/wwn/product_id"
ln -s "$disk" "$target/lun/lun_0/disk"
echo 0 | tee "$target/attrib/authentication" "$target/attrib/demo_mode_write_protect" >/dev/null
echo 1 | tee "$target/attrib/generate_node_acls" "$target/enable" >/dev/null
iscsiadm -m node -o new -T "$1" -p 127.0.0.1
iscsiadm -m node -T "$1" --login
until [ -e "/dev/disk/by-path/ip-127.0.0.1:3260-iscsi-$1-lun-0" ]; do sleep 1; done
udevadm settle
