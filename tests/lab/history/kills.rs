//! A debug build of the agent dies at each point of a recorded run in turn, and then at each point of its undo.

use std::collections::BTreeSet;

use crate::harness::Host;

const PLAY: &str = "handlers: [{name: Read, shell: cat /srv/d/a >/run/seen, tags: [heal]}], tasks: [
    {copy: {content: 'a{{ v }}', dest: /srv/d/a}, notify: Read},
    {file: {path: /srv/d/tree, state: \"{{ 'directory' if v == '0' else 'absent' }}\"}},
    {sysctl: {name: net.core.somaxconn, value: '100{{ v }}', sysctl_file: /srv/d/sysctl.conf}},
    {file: {path: '/srv/d/v{{ v }}', state: directory}}]";
const STATE: &str = "cd /srv/d; find . -printf '%p %y %m\\n' | sort; grep -r . | sort; sysctl -n net.core.somaxconn";
const HEALED: &str = "flock /run/hostwright/lock true; hostwright-agent now >/dev/null";

struct Trial {
    host: Host,
    old: String,
    points: BTreeSet<String>,
    kills: u32,
}

impl Trial {
    fn new() -> Self {
        let host = Host::without_timer("");
        host.sh("mkdir -p /srv/d/tree/in; echo precious >/srv/d/tree/in/data");
        host.run(0, PLAY, &["--pin", "base", "-e", "v=0"]);
        Self { old: host.sh(STATE), host, points: BTreeSet::new(), kills: 0 }
    }

    /// Says whether the command reached that point.
    fn strike(&mut self, point: u32, arguments: &[&str]) -> bool {
        self.host.sh(&format!("echo {point} kill >/run/hostwright/fault"));
        self.host.lab.command(arguments).args(&["-i", "hosts.ini"]).finish();
        let struck = self.host.sh("cd /run/hostwright; cat struck 2>/dev/null || :; rm -f struck fault");
        let (left, healed) = (self.host.sh(STATE), self.host.sh(&format!("{HEALED} || :; {STATE}")));
        assert_eq!(left, healed, "the healer has fought {arguments:?}, which ended {struck}");
        self.kills += u32::from(!struck.is_empty());
        self.points.insert(struck.clone());
        !struck.is_empty()
    }

    fn operations(&self) -> String {
        self.host.sh("ls /var/lib/hostwright/history/journals")
    }

    #[track_caller]
    fn assert_is_as_before(&self) {
        let script = format!("{STATE}; rm /srv/d/a; {HEALED}; hostwright-agent status >&2; cat /srv/d/a /run/seen");
        assert_eq!(self.host.sh(&script), format!("{}\na0a0", self.old), "after {:?}", self.points);
        self.host.sh("hostwright-agent resume --suspended");
    }
}

const RUN: [&str; 6] = ["run", "play.yml", "--pin", "base", "-e", "v=1"];

fn kill_runs_and_undos(every: usize) -> Trial {
    let mut trial = Trial::new();
    for point in (1..).step_by(every) {
        let before = trial.operations();
        let was_struck = trial.strike(point, &RUN);
        if trial.operations() != before {
            trial.host.command(0, &["undo", "all"]);
        } else {
            // It has changed nothing yet, but may have written down its handler and suspended its claims.
            trial.host.sh("rm -f /var/lib/hostwright/notifications; hostwright-agent resume --suspended");
        }
        trial.assert_is_as_before();
        if !was_struck {
            break;
        }
    }
    for point in (1..).step_by(every) {
        trial.host.command(0, &RUN);
        let new = trial.host.sh(STATE);
        let was_struck = trial.strike(point, &["undo", "all"]);
        if was_struck {
            trial.host.command(0, &["undo", "all"]);
        }
        assert_eq!(trial.host.sh(STATE), trial.old, "at {point}");
        for expected in [&new, &trial.old] {
            trial.host.command(0, &["undo", "all"]);
            assert_eq!(trial.host.sh(&format!("{HEALED}; {STATE}")), *expected, "at {point}");
        }
        trial.assert_is_as_before();
        if !was_struck {
            break;
        }
    }
    println!("{} kills at {:?}", trial.kills, trial.points);
    trial
}

fn a_handler_that_was_cut_off_is_repeated(host: &Host) {
    let handler = "'cat /srv/d/a >/run/seen; grep -q a0 /run/seen || kill -9 $PPID'";
    let play = format!(
        "handlers: [{{name: Read, shell: {handler}, tags: [heal]}}], \
         tasks: [{{copy: {{content: a2, dest: /srv/d/a}}, notify: Read}}]"
    );
    host.run(4, &play, &[]);
    assert_eq!(host.sh("cat /run/seen"), "a2");
    let said = host.command(0, &["undo", "all"]);
    assert_eq!((&*host.sh("cat /run/seen"), said.contains("stays:")), ("a0", false), "{said}");
}

#[test]
fn some_killed_runs_are_undone_and_some_killed_undos_finished() {
    let trial = kill_runs_and_undos(13);
    assert!(trial.kills >= 4);
    a_handler_that_was_cut_off_is_repeated(&trial.host);
}

#[test]
#[ignore = "a slower tier: .ci/slow faults"]
fn every_killed_run_is_undone_and_every_killed_undo_finished() {
    let trial = kill_runs_and_undos(1);
    assert!(trial.kills >= 40 && trial.points.len() >= 12);
}
