//! What needs a kernel of its own. These tests are slow, and run only with `--ignored`: see the README.

use crate::harness::Expect::Works;
use crate::harness::Lab;

/// Fails unless each task of the loop `refusals` fails with its `why`.
fn assert_refused(lab: &Lab, module: &str, refusals: &str) {
    let play = format!(
        "
- hosts: all
  gather_facts: false
  tasks:
    - {{{module}: '{{{{ item.0 }}}}', loop: {refusals}, register: done, ignore_errors: true}}
    - {{assert: {{that: item is failed and item.item.1 in item.msg}}, loop: '{{{{ done.results }}}}'}}
"
    );
    lab.check(&play, &[("h1", "", Works)]);
}

#[test]
#[ignore = "boots the VM"]
fn disks_converge_and_no_data_is_lost() {
    let lab = Lab::of_kinds(&["vm"]);
    lab.on(
        "h1",
        "parted -s /dev/vdb mklabel gpt mkpart one 1MiB 350MiB mkpart two 350MiB 700MiB; udevadm settle
         mkfs.xfs -q /dev/vdb1; mount /dev/vdb1 /media; echo kept >/media/data
         vgcreate old /dev/vdd; lvcreate -n grown -L 64m old; mkfs.ext4 -q /dev/old/grown 32m",
    );
    let neighbours = "sfdisk -d /dev/vdb | grep -E '^label|vdb[12]'; cat /media/data";
    let before = lab.on("h1", neighbours);
    lab.assert_converges("storage", &["/var/log", "/etc/lvm"]);

    let parted = "[
        [{device: /dev/vdb, number: 4, state: present, label: msdos}, would destroy],
        [{device: /dev/vdc, number: 1, state: present}, holds LVM2_member],
        [{device: /dev/vdb, number: 2, state: present, resize: true, part_end: 400MiB}, not shrunk],
        [{device: /dev/vdb, number: 7, state: present}, no partition 4]]";
    assert_refused(&lab, "parted", parted);
    assert_refused(&lab, "lvg", "[[{vg: x, pvs: /dev/vdb2}, holds xfs], [{vg: x, pvs: /dev/vdb}, partition table]]");
    assert_refused(&lab, "lvol", "[[{vg: old, lv: grown, size: 8m, force: true}, would destroy data]]");
    assert_eq!(lab.on("h1", neighbours), before);
    assert_eq!(
        lab.on("h1", "blkid -p -s TYPE -o value /dev/vdb2; lvs --noheadings -o lv_size old/grown"),
        "xfs\n  64.00m"
    );
}

#[test]
#[ignore = "boots the VM"]
fn kernel_settings_and_ufw_converge_and_survive_a_reboot() {
    let lab = Lab::of_kinds(&["vm"]);
    lab.assert_converges("kernel", &["/var/log"]);
    lab.assert_converges("ufw", &["/var/log"]);
    let run = |task: &str| {
        lab.play(&format!("[{{hosts: all, gather_facts: false, tasks: [{task}]}}]"), [("h1", "")]).finish()
    };
    lab.on("h1", "iptables -P INPUT ACCEPT; iptables -F INPUT");
    run("ufw: {state: enabled}").assert_recap(&["h1"], "ok=1 changed=1");
    lab.on("h1", "iptables -S INPUT | grep -x -- '-P INPUT DROP'; modprobe loop max_part=0; modprobe iscsi_tcp");
    run("modprobe: {name: iscsi_tcp, params: debug_iscsi_tcp=1}").assert_recap(&["h1"], "ok=1 changed=1");
    assert_eq!(lab.on("h1", "cat /sys/module/iscsi_tcp/parameters/debug_iscsi_tcp"), "1");
    run("modprobe: {name: loop, params: max_part=7}").expect(2, &["loop is loaded with max_part=0"]);
    lab.on("h1", "systemctl enable ufw");
    lab.hosts(&["reboot", "h1"]);
    let state = "grep -o ^dummy /proc/modules; getenforce; ufw status | head -n 1";
    assert_eq!(lab.on("h1", state), "dummy\nDisabled\nStatus: active");
}

#[test]
#[ignore = "boots the VM"]
fn firewalld_of_rockys_age_converges() {
    let lab = Lab::of_kinds(&["vm"]);
    lab.on("h1", "systemctl start firewalld; firewall-cmd --version | grep '^1\\.3'");
    lab.assert_converges("firewall", &["/var/log"]);
}
