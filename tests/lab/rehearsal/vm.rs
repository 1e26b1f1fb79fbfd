//! The careless commands under cgroup v2, with those that need a kernel of their own.

use super::careless::{assert_leaves_no_trace, assert_same, state};
use super::ends::{assert_caps_hold, assert_kills_leave_nothing, assert_refused};
use super::{assert_has_effects, own_file, rehearse, run_script};
use crate::harness::Lab;

/// A rehearsal loads `overlay`, and reading a firewall or a volume loads others.
const SETUP: &str = "modprobe -a overlay loop nft_compat ip6_tables xt_tcpudp dm_mod
    mkdir -p /boot/efi; truncate -s 8M /efi.img; mkfs.vfat /efi.img; mount /efi.img /boot/efi; echo kept >/boot/efi/kept
    dd if=/dev/zero of=/swap bs=1M count=8; chmod 600 /swap; mkswap /swap; swapon /swap";
const KERNEL: &str =
    "cut -d' ' -f1 /proc/modules | sort; date +%Y; sysctl vm.swappiness kernel.panic kernel.random.boot_id
    cat /sys/kernel/mm/transparent_hugepage/enabled /sys/block/vdc/queue/nomerges; dmesg | head -n1
    grep -c careless /proc/keys || true; head -c 1M /dev/vdd | md5sum";

#[test]
#[ignore = "boots the VM"]
fn careless_commands_leave_a_host_with_its_own_kernel_as_it_was() {
    let lab = Lab::of_kinds(&["vm"]);
    lab.inventory([("h1", "")]);
    lab.on("h1", "test -e /sys/fs/cgroup/cgroup.controllers");
    lab.on("h1", SETUP);
    run_script(&lab, "h1", "targets.sh", &["/dev/vdb"]);
    assert_leaves_no_trace(&lab, "/dev/vdc");

    let whole_state = || state(&lab, "/dev/vdc") + &lab.on("h1", KERNEL);
    let before = whole_state();
    rehearse(&lab, &own_file("kernel.yml")).start().finish_slowly().expect(0, &[]);
    assert_same(&lab, &before, &whole_state());
    assert_has_effects(
        &lab,
        &[
            ("Works", "update vm.swappiness"),
            ("Works", "update /boot/efi/kept"),
            ("Works", "restart reboot"),
            ("Module", "create /etc/modules-load.d/br_netfilter.conf"),
        ],
    );

    assert_caps_hold(&lab);
    assert_kills_leave_nothing(&lab);
    lab.on("h1", "sysctl -w user.max_user_namespaces=0");
    assert_refused(&lab, "user.max_user_namespaces");
}
