//! The healer undoes no run, whether a module or a command has spoken, and whether or not it changed anything.

use nix::sys::signal::Signal;

use super::{Host, assert_says, unit};
use crate::harness::OPS;

#[test]
fn what_a_run_leaves_different_is_suspended() {
    let host = Host::without_timer(OPS);
    let units = ["found", "told", "told_again", "drifted"];
    let play = format!(
        "become: true, tasks: [{}, {{service: {{name: '{{{{ item }}}}', state: started}}, loop: {units:?}}},
        {{copy: {{dest: '/srv/{{{{ item }}}}', content: \"v=1\\n\"}}, loop: [hand, command, twice, variable, other, mode]}},
        {{lineinfile: {{path: /srv/keys, regexp: '^b=', line: b=1, create: true}}}},
        {{shell: {{cmd: touch /srv/made, creates: /srv/made}}, tags: [heal]}},
        {{sysctl: {{name: '{{{{ item }}}}', value: 300}}, loop: [net.core.somaxconn, net.ipv4.tcp_keepalive_time]}}]",
        units.map(|name| unit(name, "ExecStart=sleep infinity")).join(", ")
    );
    host.run(0, &play, &["--pin", "node"]);
    host.sh("systemctl stop found told_again drifted; cd /srv; echo v=2 >hand; echo v=3 | tee twice other mode
        printf 'a=2\\nb=2\\n' >keys; sysctl -qw net.ipv4.tcp_keepalive_time=400");
    let later = "become: true, tasks: [
        {service: {name: found, state: stopped}}, {copy: {dest: /srv/hand, content: \"v=2\\n\"}},
        {lineinfile: {path: /srv/keys, regexp: '^a=', line: a=2}}, {file: {path: /srv/mode, mode: '0644'}},
        {command: 'sed -i s/[13]/2/ /srv/command /srv/twice'}, {command: cat /srv/other},
        {shell: 'echo told | xargs systemctl stop; systemctl stop told_again; unlink /srv/made'},
        {copy: {dest: $CONF/variable, content: \"v=2\\n\"}, environment: {CONF: /srv}}]";
    assert_says(&host.run(0, later, &[]), &["this run changes /srv/variable, which", "h1: this run changes "]);
    host.command(0, &["exec", "h1", "-b", "-m", "shell", "-a", "echo 500 >/proc/sys/net/core/somaxconn"]);
    host.heal_after(":");
    assert_eq!(
        host.sh("cd /srv; cat hand command twice variable other mode keys | xargs"),
        "v=2 v=2 v=2 v=2 v=1 v=1 a=2 b=1"
    );
    let rest = "test ! -e /srv/made; echo $(systemctl is-active found told told_again drifted) \
                $(sysctl -n net.core.somaxconn net.ipv4.tcp_keepalive_time)";
    assert_eq!(host.sh(rest), "inactive inactive inactive active 500 300");

    // A run of the pinned playbook puts it all back, and so ends the suspensions.
    host.run(0, &play, &[]);
    host.command(0, &["status"]);
}

#[test]
fn a_repair_starts_nothing_that_a_run_has_stopped() {
    let host = Host::without_timer("");
    let units =
        [unit("db", "ExecStart=sleep infinity"), unit("web", "ExecStart=sleep infinity\\n[Unit]\\nWants=db.service")];
    let play = format!(
        "tasks: [{}, {{service: {{name: '{{{{ item }}}}', state: started}}, loop: [db, web]}}]",
        units.join(", ")
    );
    host.run(0, &play, &["--pin", "node"]);
    host.run(0, "tasks: [service: {name: db, state: stopped}]", &[]);
    assert_says(&host.heal_after("systemctl stop web"), &["it would start db.service, which is suspended"]);
    assert_eq!(host.sh("echo $(systemctl is-active db web)"), "inactive inactive");
}

#[test]
fn a_run_that_is_cut_off_is_not_undone() {
    let host = Host::without_timer("");
    host.run(0, "tasks: [{copy: {dest: '/srv/{{ item }}', content: pinned}, loop: [a, b, c]}]", &["--pin", "node"]);
    host.write_play("tasks: [shell: printf run >/srv/a; sleep 1000]");
    let run = host.lab.controller(&["-i", "hosts.ini", "play.yml"]).start();
    host.lab.wait_until("h1", "grep run /srv/a");
    run.signal(Signal::SIGSTOP);
    host.sh("pkill -KILL -f '[s]erve-stdio'; pkill -x sleep");
    run.signal(Signal::SIGKILL);
    assert_says(&host.heal_after(":"), &["suspended: /srv/a"]);

    host.run(0, "tasks: [{shell: printf run >/srv/b, delegate_to: h1}]", &[]);
    host.heal_after("printf drift >/srv/c");
    assert_eq!(host.sh("cat /srv/a /srv/b /srv/c; ls /var/lib/hostwright/snapshots"), "runrunpinned");
}

#[test]
fn rsync_is_not_undone_and_a_reboot_suspends_nothing() {
    let host = Host::without_timer("");
    host.sh("dpkg -i /share/tools/*.deb >/dev/null 2>&1");
    let play = format!(
        "tasks: [{}, {{service: {{name: app, state: started}}}}, {{copy: {{dest: /srv/a, content: pinned}}}}]",
        unit("app", "ExecStart=sleep infinity")
    );
    host.run(0, &play, &["--pin", "node"]);
    host.lab.write("a", "synced");
    host.run(0, "tasks: [{synchronize: {src: a, dest: /srv/a}}, {reboot: }]", &[]);
    host.lab.wait_until("h1", "systemctl is-system-running | grep -E 'running|degraded'");
    host.heal_after(":");
    assert_eq!(host.sh("systemctl is-active app; cat /srv/a"), "active\nsynced");
}

#[test]
fn a_background_job_frees_the_lock() {
    let host = Host::without_timer(OPS);
    let pinned = "become: true, tasks: [{copy: {dest: '/srv/{{ item }}', content: pinned}, loop: [a, b]}]";
    host.run(0, pinned, &["--pin", "node"]);
    let jobs = "tasks: [{command: sleep 1000, async: 3600, poll: 0},
        {shell: 'until test -e /srv/go; do printf job >/srv/b; sleep .1; done', async: 3600, poll: 0, become: true}]";
    host.run(0, jobs, &[]);
    host.lab.wait_until("h1", "grep job /srv/b");
    assert_says(&host.heal_after("printf drift >/srv/a"), &["names it, and is still running"]);
    host.sh("touch /srv/go");
    host.lab.wait_until("h1", "hostwright-agent status | grep 'suspended: /srv/b'");
    host.heal_after(":");
    assert_eq!(host.sh("cat /srv/a /srv/b"), "pinnedjob");
    host.command(0, &["exec", "h1", "-b", "-m", "copy", "-a", "dest=/srv/x content=y"]);
}
