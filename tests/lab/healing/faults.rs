//! Kills, damage and full disks. A debug build of the agent stops or dies at the point that a test names.

use std::collections::BTreeSet;

use nix::sys::signal::Signal;

use super::{Host, KEPT, assert_says};

/// The handler writes down what it saw, so a lost one shows.
const PLAY: &str = "handlers: [{name: Read, shell: cat /srv/d/a /srv/d/b >/srv/seen, tags: [heal]}], tasks: [
    {file: {path: /srv/d, state: directory}},
    {copy: {content: 'a{{ v }} ', dest: /srv/d/a}, notify: Read},
    {copy: {content: 'b{{ v }} ', dest: /srv/d/b}, notify: Read}]";

fn pinned() -> Host {
    let host = Host::without_timer("");
    host.run(0, PLAY, &["--pin", "base", "-e", "v=0"]);
    host
}

#[test]
fn a_killed_repair_leaves_old_or_new_and_owes_its_handler() {
    let host = pinned();
    let struck = host.sh(
        r#"cd /run/hostwright
        is() { case $(cat /srv/$1) in "$2" | "$3") ;; *) echo "at $first, $second: $1 is $(cat /srv/$1)" >&2; exit 1 ;; esac; }
        strike() {
            rm -f struck; echo "$1 kill" >fault
            hostwright-agent now >/dev/null 2>&1 || :
            rm -f fault; is d/a old 'a0 '; is d/b old 'b0 '
            [ -e struck ] && cat struck && echo
        }
        for second in 1 2 3 5 7 9; do
            first=1
            while printf old | tee /srv/d/a /srv/d/b >/srv/seen; hostwright-agent resume --suspended >/dev/null; strike $first; do
                strike $second || :
                hostwright-agent now >/dev/null; is seen 'a0 b0 ' 'a0 b0 '
                [ "$(ls -A /srv/d | xargs)" = 'a b' ]; hostwright-agent status >/dev/null
                first=$((first + 1))
            done
        done"#,
    );
    let points = BTreeSet::from_iter(struck.lines());
    println!("{} kills at {points:?}", struck.lines().count());
    assert!(struck.lines().count() >= 150 && points.len() >= 10, "{struck}");
}

#[test]
fn a_killed_pin_leaves_old_or_new() {
    let host = pinned();
    let (mut version, mut stored, mut kills, mut ends) = (0, 0, 0, BTreeSet::new());
    for action in ["kill", "wait", "kill"] {
        for point in 1.. {
            version += 1;
            host.sh(&format!("cd /run/hostwright; rm -f struck; echo {point} {action} >fault"));
            let variable = format!("v={version}");
            let run = host.lab.controller(&["-i", "hosts.ini", "play.yml", "--pin", "base", "-e", &variable]).start();
            if action == "wait" {
                let last = "grep -q 'pinned base' /var/lib/hostwright/heal.log";
                host.lab.wait_until("h1", &format!("test -e /run/hostwright/struck || {last}"));
                run.signal(Signal::SIGKILL);
            }
            run.finish();
            let was_struck = host.sh("cd /run/hostwright; cat struck 2>/dev/null || :; rm -f struck fault");

            let seen =
                host.sh("flock /run/hostwright/lock cat /srv/d/a /srv/d/b; echo; hostwright-agent now >/dev/null
                cat /srv/d/a /srv/d/b; echo; rm -r /srv/d; hostwright-agent resume --suspended >/dev/null
                hostwright-agent now >/dev/null; hostwright-agent status >/dev/null; rm /var/lib/hostwright/heal.log
                hostwright-agent resume --suspended >/dev/null; cat /srv/seen");
            let [left, healed, baseline] = seen.lines().collect::<Vec<_>>()[..] else { panic!("{seen}") };
            assert_eq!(left, healed, "the healer undid a run that ended {was_struck}");
            let is_new = baseline == format!("a{version} b{version}");
            assert!(is_new || baseline == format!("a{stored} b{stored}"), "{was_struck}: {baseline}");
            stored = if is_new { version } else { stored };
            if was_struck.is_empty() {
                assert!(is_new);
                break;
            }
            kills += 1;
            ends.insert((action, is_new));
        }
    }
    println!("{kills} kills");
    assert!(kills >= 50 && ends.len() == 4, "{kills} kills, with {ends:?}");
}

#[test]
fn damage_is_reported_and_nothing_is_half_applied() {
    let host = pinned();
    let drift = "printf old | tee /srv/d/a >/srv/d/b; cd /var/lib/hostwright";
    for damage in
        ["truncate -s -9 baselines/*", "rm baselines/*", "printf 'b1 ' >$(grep -l b0 blobs/*)", "echo >ledger"]
    {
        host.heal_after(&format!("{drift}; {damage}"));
        assert_eq!(host.sh("cat /srv/d/a /srv/d/b"), "oldold", "{damage}");
        assert_says(&host.command(10, &["status"]), &["damaged"]);
        host.run(0, PLAY, &["--pin", "base", "-e", "v=0"]);
        host.heal_after(drift);
        assert_eq!(host.sh("cat /srv/d/a /srv/d/b"), "a0 b0");
        host.command(0, &["status"]);
    }
}

#[test]
fn a_full_disk_loses_nothing() {
    let host = pinned();
    let fill = |folder: &str| {
        host.sh(&format!(
            "cp -a {folder} /tmp/was; mount -t tmpfs -o size=256k,mode=700 small {folder}; cp -a /tmp/was/. {folder}
            rm -r /tmp/was; ! cat /dev/zero 2>/dev/null >{folder}/filler"
        ));
    };
    for folder in ["/srv/d", "/var/lib/hostwright"] {
        host.sh("printf precious >/srv/d/a; rm /srv/seen");
        fill(folder);
        assert_says(&host.heal_after(":"), &["failed: /srv/d/a", "No space left on device"]);
        assert_eq!(host.sh("cat /srv/d/a; test ! -e /srv/seen"), "precious");
        if folder != "/srv/d" {
            assert_says(&host.run(2, &super::pins::copy("new", "/srv/c"), &["--pin", "base"]), &["No space left"]);
        }
        host.heal_after(&format!("rm {folder}/filler"));
        assert_eq!(host.sh(&format!("{KEPT}; cat /srv/seen $(kept /srv/d/a | tail -n1)")), "a0 b0 precious");
    }
}
