//! `mount` and `disk`, against mount and the kernel. The lab has no CIFS or Ceph, so their helpers are stand-ins.

use super::Ends::{Changed, ChangedOnce, Fails, Unchanged, Warns};
use super::check;
use crate::harness::Lab;

const FUNCTIONS: &str = r#"
has() { findmnt -no OPTIONS $1 | tail -1 | tr , '\n' | grep -x $2; }
listed() { echo "$*" >>/etc/fstab; }
"#;

/// It notes its own arguments and those of mount, and the secret that it was given.
const HELPER: &str = r#"#!/bin/bash
cat /proc/$$/cmdline /proc/$PPID/cmdline >>/srv/arguments
file=$(grep -o 'secretfile=[^,]*' <<<"$*" | cut -d= -f2)
echo "$PASSWD$(cat ${file:-/dev/null})" >/srv/secret
exec mount -i -t tmpfs share "$2"
"#;

fn mounted(path: &str, src: &str, fstype: &str, opts: &str) -> String {
    format!("mount: {{path: /srv/{path}, src: '{src}', fstype: {fstype}, opts: '{opts}', state: mounted}}")
}

#[test]
fn a_mount_is_judged_by_the_kernels_table() {
    let lab = Lab::up(1);
    let disk = lab.hosts(&["disk", "h1", "32M"]);
    lab.put_text("h1", HELPER, "/usr/sbin/mount.cifs");
    lab.on("h1", "cd /usr/sbin; chmod +x mount.cifs; cp mount.cifs mount.ceph; mkdir /srv/ram /srv/from /srv/to");
    let ram = |opts| mounted("ram", "tmpfs", "tmpfs", opts);
    let bound = |opts| mounted("to", "/srv/from", "none", opts);
    let ext4 = |opts| mounted("disk", &disk, "ext4", opts);
    let volume = |more| {
        format!("hostwright.node.disk: {{device: {disk}, mountpoint: /srv/disk, fstype: ext4, install: false, {more}}}")
    };
    let kept =
        "grep kept /srv/ram/file; has /srv/ram size=8192k; has /srv/ram noexec; grep 'size=8m,noexec ' /etc/fstab";
    let cases = [
        // The line is right each time, and the mount is not.
        (
            "mount -t tmpfs -o size=4m tmpfs /srv/ram; echo kept >/srv/ram/file; listed tmpfs /srv/ram tmpfs size=8m,noexec 0 0",
            &*ram("size=8m,noexec"),
            Changed,
            kept,
        ),
        (
            "mount -o remount,ro,nosuid /srv/ram",
            &ram("size=8m,noexec"),
            Changed,
            "touch /srv/ram/new; not has /srv/ram nosuid",
        ),
        ("", &ram("size=9m,nonsense"), Fails("stays as it was"), kept),
        // The kernel takes this remount, and ignores the mode.
        ("", &ram("size=9m,mode=700"), Fails("its old options again"), kept),
        ("", "mount: {path: /srv/ram, state: remounted, opts: nonsense}", Fails("stays as it was"), kept),
        ("", &mounted("ram", "nas:/a", "nfs", "ro"), Fails("unmount it first"), kept),
        ("mount --bind /srv/from /srv/to", &bound("bind,ro"), Changed, "not touch /srv/to/file; touch /srv/from/file"),
        ("", &bound("bind,nodev"), Changed, "touch /srv/to/file; has /srv/to nodev; not has / nodev"),
        (
            "mount --make-private /srv/to; mount -t tmpfs over /srv/to",
            &bound("bind,nodev"),
            Fails("unmount it first"),
            "",
        ),
        ("", "mount: {path: /srv/to, state: unmounted}", Changed, "not mountpoint /srv/to; test -e /srv/from/file"),
        (
            "sed -i /srv.to/d /etc/fstab; mount --bind /srv/from /srv/to; mount --bind /srv/from /srv/to",
            "mount: {path: /srv/to, state: absent}",
            Changed,
            "test ! -e /srv/to -a -e /srv/from/file",
        ),
        // The table still lists a mount that another has hidden.
        (
            "mkdir -p /srv/outer/inner; mount -t tmpfs tmpfs /srv/outer/inner; mount -t tmpfs tmpfs /srv/outer",
            &mounted("outer/inner", "tmpfs", "tmpfs", "defaults"),
            Changed,
            "[ $(stat -c %d /srv/outer) != $(stat -c %d /srv/outer/inner) ]",
        ),
        (&format!("mkfs.ext4 -q {disk}"), &ext4("noatime,commit=30"), Changed, "has /srv/disk commit=30"),
        ("mount -o remount,commit=7 /srv/disk", &ext4("noatime,commit=30"), Changed, "has /srv/disk commit=30"),
        ("", &ext4("noatime,commit=30,data=journal"), Fails("stays as it was"), "not grep journal /etc/fstab"),
        ("", &volume(""), Fails("repeat them in opts"), "has /srv/disk noatime"),
        ("", &volume("opts: 'noatime,commit=30'"), Changed, "grep '^UUID=.*commit=30.*nofail' /etc/fstab"),
        ("", &mounted("disk", "LABEL=another", "xfs", "defaults"), Fails("unmount it first"), ""),
        ("", "mount: {path: /srv/nothing, state: unmounted}", Unchanged, ""),
        (
            "",
            &mounted("share", "//nas/a", "cifs", "username=al,password=hidden,,1"),
            Warns("opts has a password"),
            "grep -x hidden,1 /srv/secret; grep -a username=al /srv/arguments",
        ),
        (
            "",
            "mount: {path: /srv/brief, src: //nas/a, fstype: cifs, opts: 'user=al%hidden2', state: ephemeral}",
            ChangedOnce,
            "grep -x hidden2 /srv/secret",
        ),
        (
            "",
            &mounted("ceph", "mon:/", "ceph", "name=al,secret=hidden3"),
            ChangedOnce,
            "grep -x hidden3 /srv/secret; not grep -a hidden /srv/arguments",
        ),
    ];
    let printed = check(&lab, FUNCTIONS, &cases);
    assert!(!printed.contains("hidden"), "{printed}");
}
