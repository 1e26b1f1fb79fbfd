//! A handler that a run notified and did not get to is run by the next run of that playbook.

use nix::sys::signal::Signal;

use super::{Host, assert_says};
use crate::harness::OPS;

/// The handler writes down what it saw.
const PLAY: &str = "become: true, handlers: [
    {name: Read, shell: 'test ! -e /srv/refuse && cat /srv/a /srv/b >>/srv/seen', listen: changed}],
    pre_tasks: [{file: {path: /srv, state: directory}}], tasks: [
    {copy: {dest: /srv/a, content: 'a{{ v }}'}, notify: changed},
    {shell: '{{ then | default(\":\") }}', changed_when: false},
    {copy: {dest: /srv/b, content: 'b{{ v }} '}}]";

#[test]
fn the_retry_runs_what_the_failed_run_owed() {
    let host = Host::without_timer(OPS);
    let seen = || host.sh("cat /srv/seen");
    host.run(0, PLAY, &["--pin", "node", "-e", "v=1"]);
    let failed = host.run(2, PLAY, &["--pin", "node", "-e", "v=2 then=false"]);
    assert_says(&failed, &["the next run of this playbook will run them:\n  Read: h1"]);
    assert_says(&host.command(10, &["status"]), &["the next run of play.yml owes the handler 'Read'"]);

    // Neither another playbook, nor a preview, nor a second failure settles it.
    host.lab.write("other.yml", "[{hosts: all, tasks: [ping: ], handlers: [{name: Read, fail: }]}]");
    host.command(0, &["run", "other.yml"]);
    assert_says(&host.run(0, PLAY, &["--check", "-e", "v=2"]), &["RUNNING HANDLER [Read]"]);
    host.run(2, PLAY, &["-e", "v=2 then=false"]);
    host.sh("touch /srv/refuse");
    host.run(2, PLAY, &["-e", "v=2"]);
    host.sh("rm /srv/refuse");
    assert_eq!(seen(), "a1b1");

    assert_says(&host.run(0, PLAY, &["--pin", "node", "-e", "v=2"]), &["h1 is still owed the handler 'Read'"]);
    host.run(0, PLAY, &["-e", "v=2"]);
    assert_eq!(seen(), "a1b1 a2b2");
    assert!(!host.command(0, &["status"]).contains("owes"));
}

#[test]
fn a_killed_controller_loses_no_handler() {
    let host = Host::without_timer("");
    host.write_play(PLAY);
    let slow = "v=1 then='touch /srv/began; sleep 1'";
    let run = host.lab.controller(&["-i", "hosts.ini", "play.yml", "-e", slow]).start();
    host.lab.wait_until("h1", "test -e /srv/began");
    run.signal(Signal::SIGKILL);
    host.run(0, PLAY, &["-e", "v=1"]);
    assert_eq!(host.sh("cat /srv/seen"), "a1b1");

    host.run(2, PLAY, &["-e", "v=2 then=false"]);
    let renamed = PLAY.replace("name: Read", "name: Other");
    assert_says(
        &host.run(0, &renamed, &["-e", "v=2"]),
        &["was owed the handler 'Read', which this run of play.yml has not loaded"],
    );
    assert!(!host.command(0, &["status"]).contains("owes"));
}

#[test]
fn only_a_change_is_owed_for() {
    let host = Host::without_timer("");
    let play =
        |task: &str| format!("handlers: [{{name: Note, shell: echo >>/srv/noted}}], tasks: [{{{task}, notify: Note}}]");
    let is_owed = || host.command(0, &["status"]).contains("owes");
    host.run(2, &play("copy: {dest: /srv/a, content: a, validate: 'false %s'}"), &[]);
    host.run(0, &play("command: 'true', register: done, changed_when: done.rc == 1"), &[]);
    let circle = "handlers: [{name: A, command: 'true', notify: B}, {name: B, command: 'true', notify: A}],
        tasks: [{command: 'true', notify: A}]";
    host.run(0, circle, &[]);
    assert!(!is_owed());
    host.run(2, &play("copy: {dest: '{{ item }}', content: a}, loop: [/srv/a, /nowhere/a]"), &[]);
    assert!(is_owed());
    host.run(0, &play("copy: {dest: /srv/a, content: a}"), &[]);
    assert_eq!((is_owed(), host.sh("wc -l </srv/noted").as_str()), (false, "1"));
}

#[test]
fn a_debt_goes_to_its_own_play_and_is_never_dropped_in_silence() {
    let host = Host::without_timer("");
    let play = |number: u8, more: &str| {
        format!(
            "{{hosts: all, gather_facts: false, handlers: [{{name: Note, shell: echo {number} >>/srv/ran}},
                {{name: Guarded, shell: echo guarded >>/srv/ran, when: made is changed}}],
              tasks: [{{copy: {{dest: /srv/{number}, content: a}}, register: made, notify: [Note, Guarded]}}{more}]}}"
        )
    };
    host.lab.write("two.yml", &format!("[{}, {}]", play(1, ""), play(2, ", {fail: , when: bad is defined}")));
    host.command(2, &["run", "two.yml", "-e", "bad=1"]);
    assert_says(&host.command(0, &["run", "two.yml"]), &["h1 was owed the handler 'Guarded', which this run skips"]);
    assert_eq!(host.sh("xargs </srv/ran"), "1 guarded 2");
}
