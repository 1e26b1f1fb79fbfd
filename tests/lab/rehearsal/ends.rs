//! The ways in which a rehearsal ends early: a cap, a kill, and a host that cannot have one.

use nix::sys::signal::Signal;

use super::{NOTHING_LEFT, rehearse};
use crate::harness::{Lab, Run};

fn rehearse_tasks<'a>(lab: &'a Lab, tasks: &str) -> Run<'a> {
    lab.write("play.yml", &format!("[{{hosts: all, gather_facts: false, tasks: [{tasks}]}}]"));
    rehearse(lab, "play.yml")
}

pub(super) fn assert_caps_hold(lab: &Lab) {
    let fill = rehearse_tasks(lab, "shell: 'head -c 20M /dev/zero >/var/large || ! rm /var/large'");
    fill.env("HOSTWRIGHT_REHEARSAL_SPACE", "10").finish().expect(2, &["cap of 10 MiB of files"]);
    let grow = rehearse_tasks(lab, "shell: 'head -c 200M /dev/zero | tail'");
    grow.env("HOSTWRIGHT_REHEARSAL_MEMORY", "100").finish().expect(2, &["cap of 100 MiB of memory"]);
    lab.wait_until("h1", NOTHING_LEFT);
}

pub(super) fn assert_kills_leave_nothing(lab: &Lab) {
    let tasks = "{shell: 'touch /etc/made; sleep 777', ignore_errors: true, ignore_unreachable: true}, command: touch /etc/made";
    let start = || {
        let running = rehearse_tasks(lab, tasks).start();
        lab.wait_until("h1", "pgrep -fx 'sleep 777'");
        assert!(!lab.holds("h1", NOTHING_LEFT));
        running
    };
    start().signal(Signal::SIGKILL);
    lab.wait_until("h1", NOTHING_LEFT);

    // The next task logs in again, and finds no copy.
    let running = start();
    lab.on("h1", "pkill -KILL -f 'serve-stdi[o]'");
    running.finish().expect(2, &["copy has ended with its connection"]);
    lab.wait_until("h1", NOTHING_LEFT);
    lab.on("h1", "test ! -e /etc/made");
}

pub(super) fn assert_refused(lab: &Lab, cause: &str) {
    let tasks = "{command: touch /tmp/made, ignore_errors: true}, {command: touch /tmp/made, check_mode: false}";
    rehearse_tasks(lab, tasks).finish().expect(2, &["h1 cannot be rehearsed on", cause]);
    lab.wait_until("h1", NOTHING_LEFT);
    lab.on("h1", "test ! -e /tmp/made");
}

#[test]
fn a_cap_a_kill_or_a_refusal_leaves_nothing() {
    let lab = Lab::up(1);
    lab.inventory([("h1", "")]);
    assert_caps_hold(&lab);
    assert_kills_leave_nothing(&lab);

    lab.on("h1", "mount -t tmpfs -o ro none /sys/fs/cgroup/memory");
    assert_refused(&lab, "memory controller");
    lab.inventory([("h1", "ansible_user=ops")]);
    assert_refused(&lab, "cannot become root: a password is required");
}

#[test]
fn a_mount_whose_server_is_silent_is_left_out() {
    let lab = Lab::up(1);
    lab.inventory([("h1", "")]);
    // Nothing ever reads the kernel's requests.
    let server = "exec 3<>/dev/fuse; mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 none /mnt; sleep inf";
    lab.on("h1", &format!("mknod /dev/fuse c 10 229; systemd-run sh -c '{server}'"));
    lab.wait_until("h1", "grep ' /mnt fuse' /proc/mounts");
    let warning = "the rehearsal lacks the files of /mnt (fuse): its server does not answer";
    rehearse_tasks(&lab, "command: touch /etc/made").finish().expect(0, &[warning, "create file /etc/made"]);
    lab.wait_until("h1", NOTHING_LEFT);
}
