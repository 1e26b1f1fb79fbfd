//! Runs on a host with baselines: suspension, owners, partial pins and the lock.

use super::{Host, assert_says};
use crate::harness::OPS;

pub(super) fn copy(content: &str, dest: &str) -> String {
    format!("tasks: [{{name: Write, copy: {{content: {content}, dest: '{dest}'}}}}]")
}

#[test]
fn a_run_without_a_pin_is_not_undone() {
    let host = Host::without_timer(OPS);
    for (keywords, path, owner) in [("become: true", "/srv/a", "root"), ("become: false", "/home/ops/a", "ops")] {
        let play = |content| format!("{keywords}, {}", copy(content, path));
        host.run(0, &play("pinned"), &["--pin", "base"]);
        assert!(!host.run(0, &play("other"), &["--check"]).contains("WARNING"));
        assert_says(
            &host.run(0, &play("other"), &[]),
            &[&format!("this run changes {path}, which the baseline 'base'")],
        );
        host.heal_after(":");
        assert_eq!(host.sh(&format!("cat {path}")), "other");
        assert_says(&host.command(10, &["status"]), &[&format!("suspended: {path} (base): changed by the run of ")]);

        host.command(0, &["heal", "resume", "h1", "--suspended"]);
        host.heal_after(&format!("rm {path}"));
        assert_eq!(host.sh(&format!("cat {path}; stat -c ' %U' {path}")), format!("pinned {owner}"));
        // A run that only puts drift right leaves nothing suspended.
        host.sh(&format!("echo drift >{path}"));
        assert!(!host.run(0, &play("pinned"), &[]).contains("WARNING"));
        host.command(0, &["status"]);
    }
}

#[test]
fn each_claim_has_one_owner() {
    let host = Host::without_timer("");
    host.run(0, &copy("one", "/srv/a"), &["--pin", "first"]);
    host.run(0, &copy("one", "/srv/a"), &["--pin", "twin"]);
    assert_says(&host.command(2, &["heal", "unpin", "h1"]), &["several baselines (first, twin)"]);
    host.command(0, &["heal", "unpin", "h1", "twin"]);

    let line = |text| format!("tasks: [{{lineinfile: {{path: /srv/a, line: {text}}}}}]");
    for play in [copy("two", "/srv/a"), line("more"), line("one"), "tasks: [file: {path: /srv, state: absent}]".into()]
    {
        for flags in [&["--pin", "second"][..], &["--pin", "second", "--check"]] {
            assert_says(&host.run(2, &play, flags), &["/srv/a belongs to the baseline 'first'", "--take-over first"]);
        }
        assert_eq!(host.sh("cat /srv/a"), "one");
    }
    assert!(!host.command(0, &["status"]).contains("second"));
    let output = host.run(0, &copy("two", "/srv/a"), &["--pin", "second", "--take-over", "first"]);
    assert_says(&output, &["'first' gives up /srv/a"]);
    host.heal_after("rm /srv/a");
    assert_eq!(host.sh("cat /srv/a"), "two");
    assert_says(
        &host.command(0, &["status"]),
        &["baseline first: keeps 0 in place", "baseline second: keeps 1 in place"],
    );
}

#[test]
fn later_pins_replace_or_merge() {
    let host = Host::without_timer("");
    host.lab.write("once.yml", "[{name: Once, copy: {content: once, dest: /srv/once}}]");
    let play = "tasks: [
        {name: A, copy: {content: '{{ v }}', dest: /srv/a}, tags: [a]},
        {name: B, copy: {content: '{{ v }}', dest: /srv/b}, when: v != 'three'},
        {stat: {path: /srv/once}, register: seen}, {set_fact: {is_new: '{{ not seen.stat.exists }}'}},
        {include_tasks: once.yml, when: is_new},
        {fail: {}, when: v == 'bad'}]";
    let healed = || {
        host.heal_after("rm -f /srv/*; hostwright-agent resume --suspended");
        host.sh("grep -r '' /srv | sort | xargs")
    };
    assert_says(
        &host.run(0, play, &["--pin", "base", "-e", "v=one", "--check"]),
        &["would pin: [h1] => would keep 2 in place, watch 1,"],
    );
    assert_eq!(healed(), "");
    for (flags, status, expected) in [
        (&["-e", "v=one"][..], 0, "/srv/a:one /srv/b:one"),
        (&["-e", "v=two", "--tags", "a"], 0, "/srv/a:two /srv/b:one"),
        (&["-e", "v=bad"], 2, "/srv/a:two /srv/b:one"),
        (&["-e", "v=three"], 0, "/srv/a:three"),
    ] {
        let output = host.run(status, play, &[&["--pin", "base"], flags].concat());
        assert_eq!(output.contains("dropped    /srv/b"), flags.contains(&"v=three"), "{output}");
        assert_eq!(healed(), expected);
    }
    assert_eq!(host.sh("stat -c %a /var/lib/hostwright; ls /var/lib/hostwright/blobs | wc -l"), "700\n2");
}

#[test]
fn a_file_past_the_limit_is_only_watched() {
    let host = Host::without_timer("");
    host.sh("truncate -s 257M /var/tmp/large");
    let play = "tasks: [copy: {src: /var/tmp/large, remote_src: true, dest: /srv/copy}]";
    let pinned = host.run(0, play, &["--pin", "base"]);
    assert_says(&pinned, &["a file over 256 MiB"]);
    assert_eq!(host.sh("ls /var/lib/hostwright/blobs 2>/dev/null | wc -l"), "0");
}

#[test]
fn one_run_has_the_host() {
    let host = Host::without_timer(OPS);
    host.run(0, &format!("become: true, {}", copy("pinned", "/srv/a")), &["--pin", "base"]);
    let slow = "[{hosts: all, gather_facts: false, tasks: [
        {command: 'true'}, {meta: reset_connection}, {shell: touch /tmp/began; until test -e /tmp/end; do sleep .1; done}]}]";
    host.lab.write("slow.yml", slow);
    host.sh("printf drift >/srv/a");
    let first = host.lab.controller(&["-i", "hosts.ini", "slow.yml"]).start();
    host.lab.wait_until("h1", "test -e /tmp/began");
    // The lock outlasts its controller, until the task is over.
    first.signal(nix::sys::signal::Signal::SIGKILL);
    host.sh("hostwright-agent timed-check || test $? = 75");
    assert_eq!(host.sh("cat /srv/a"), "drift");
    let second = format!("become: true, {}", copy("second", "/srv/b"));
    host.run(0, &second, &["--check"]);
    let removal = host.lab.command(&["enroll", "all", "--remove", "-i", "hosts.ini"]).start();
    assert_says(&host.run(2, &second, &[]), &["this host is locked by the run of root@"]);
    removal.finish().expect(2, &["this host is locked by the run of root@"]);
    // The first check after a start gives way too, and is not put off for a whole interval.
    host.sh("systemctl restart hostwright-agent");
    host.lab.wait_until(
        "h1",
        "[ $(awk '{print $11}' /proc/$(systemctl show --value -p MainPID hostwright-agent)/stat) != 0 ]",
    );
    host.sh("touch /tmp/end");
    host.lab.wait_until("h1", "grep pinned /srv/a");
    host.run(0, &second, &[]);
}

#[test]
fn what_a_run_takes_down_with_it_stays_down() {
    let host = Host::without_timer("");
    host.sh(r"/share/samples/use apt; cd /etc/systemd/system
        for unit in base top other broken; do printf '[Service]\nExecStart=sleep infinity\n' >$unit.service; done
        printf '[Unit]\nRequires=base.service\nAfter=base.service\n' >>top.service");
    let play = "tasks: [
        {apt: {name: '{{ item }}', update_cache: true}, loop: [hw-app, hw-one]},
        {service: {name: '{{ item }}', state: started}, loop: [top, other, broken]}]";
    host.run(0, play, &["--pin", "base"]);
    host.sh("systemctl stop broken");
    let output =
        host.run(0, "tasks: [{service: {name: base, state: stopped}}, {apt: {name: hw-lib, state: absent}}]", &[]);
    assert_says(&output, &["this run changes unit top.service, which", "this run changes package hw-app, which"]);
    host.heal_after("systemctl stop other; dpkg -r hw-one");
    let state = host.sh("echo /opt/hw-* $(systemctl is-active base top other broken)");
    assert_eq!(state, "/opt/hw-one inactive inactive active active");
}
