//! `history`, `undo` and `--undo-on-failure` across a fleet.

use crate::harness::{Finished, Lab, OPS};

/// It connects faster than SSH.
pub(super) const AGENT: &str = "ansible_connection=agent";
/// Nothing listens on that port.
const DOWN: &str = "ansible_connection=agent hostwright_agent_port=9";

#[track_caller]
pub(super) fn hostwright(lab: &Lab, line: &str, status: i32, pieces: &[&str]) -> Finished {
    lab.command(&Vec::from_iter(line.split(' '))).args(&["-i", "hosts.ini"]).finish().expect(status, pieces)
}

fn on_both(lab: &Lab, script: &str) -> [String; 2] {
    ["h1", "h2"].map(|host| lab.on(host, script))
}

#[test]
fn an_undo_goes_through_a_fleet_as_its_run_did() {
    let lab = Lab::up(2);
    lab.inventory([("h1", AGENT), ("h2", AGENT)]);
    lab.enroll(&["--heal-every", "1d"]);
    lab.write(
        "play.yml",
        "- hosts: all
  gather_facts: false
  serial: 1
  handlers:
    - {name: Reload, shell: 'test ! -e /srv/stuck && cat /srv/conf >/srv/loaded', tags: heal}
  tasks:
    - {name: Configure, copy: {dest: /srv/conf, content: '{{ port }}'}, notify: Reload}
    - {name: Check, fail: , when: port == '0'}",
    );
    hostwright(&lab, "run play.yml -e port=1", 0, &[]);
    hostwright(&lab, "run play.yml -e port=2", 0, &[]);

    // The canary cleans up after itself, and owes nothing.
    let canary = hostwright(&lab, "run play.yml -e port=0 --undo-on-failure", 2, &["undone: [h1]"]);
    assert!(!canary.output.contains("[h2]") && !canary.output.contains("did not run"), "{}", canary.output);
    assert!(!lab.on("h1", "hostwright-agent status").contains("owes"));
    assert_eq!(on_both(&lab, "cat /srv/conf"), ["2", "2"]);

    hostwright(&lab, "run play.yml -e port=3", 0, &[]);
    hostwright(&lab, "run play.yml -e port=4 --limit h1", 0, &[]);
    hostwright(
        &lab,
        "history",
        0,
        &["  on h1\n", "  on h1, h2\n    Configure\n", " with the credential ", "(undone by "],
    );
    let listed = hostwright(&lab, "history h2 -n 1", 0, &[]).output;
    let third = &listed[..8];
    hostwright(&lab, "undo all", 0, &["skipping: [h2] => it changed nothing there", "undone: [h1]"]);

    lab.on("h1", "touch /srv/stuck");
    let stopped = ["will undo: [h1, h2]", "undo failed: [h1]", "not started: [h2]"];
    hostwright(&lab, &format!("undo all --run {third}"), 2, &stopped);
    assert_eq!(on_both(&lab, "cat /srv/conf"), ["2", "3"]);

    // Each further `undo` goes on with that one, and never takes it back by mistake.
    lab.on("h1", "rm /srv/stuck");
    lab.inventory([("h1", AGENT), ("h2", DOWN)]);
    hostwright(&lab, "undo all", 4, &["goes on", "undone: [h1]", "h2: unreachable"]);
    hostwright(&lab, "undo all", 4, &["it is not known whether that has reached h2"]);
    lab.inventory([("h1", AGENT), ("h2", AGENT)]);
    hostwright(&lab, "undo all", 0, &["goes on", "skipping: [h1]", "undone: [h2]"]);
    assert_eq!(on_both(&lab, "cat /srv/conf /srv/loaded"), ["22", "22"]);
    hostwright(&lab, "history -n 1", 0, &[&format!("undo of {third}"), "  on h1, h2\n"]);

    // What a passing host had done on the failed one stays.
    let tasks = "{copy: {content: x, dest: /srv/of-h2}, delegate_to: h1, when: inventory_hostname == 'h2'},
        {copy: {content: x, dest: /srv/own}}, {fail: , when: inventory_hostname == 'h1'}";
    lab.write("play.yml", &format!("[{{hosts: all, gather_facts: false, tasks: [{tasks}]}}]"));
    hostwright(&lab, "run play.yml --undo-on-failure", 2, &["undone: [h1]", "as a delegate"]);
    lab.on("h1", "test -e /srv/of-h2; test ! -e /srv/own");
}

#[test]
fn a_host_that_is_not_enrolled_is_put_back_whoever_ran_its_tasks() {
    let lab = Lab::up(1);
    lab.write(
        "play.yml",
        "- hosts: all
  gather_facts: false
  tasks:
    - {name: Own, copy: {dest: /home/ops/own, content: x}}
    - {name: Root's, copy: {dest: /srv/roots, content: x}, become: true, when: ansible_become_password is defined}
    - meta: reset_connection
    - {name: Own again, copy: {dest: /home/ops/again, content: x}}
    - {name: Cut, shell: 'kill -9 $PPID', when: cut is defined}",
    );
    let left = "find /home/ops/own /home/ops/again /srv/roots /var/lib/hostwright /home/ops/.local/state/hostwright \
        -maxdepth 0 2>/dev/null || true";
    lab.inventory([("h1", OPS)]);
    hostwright(&lab, "run play.yml -e cut=1 --undo-on-failure", 4, &["undone: [h1]", "delete file /srv/roots"]);
    assert_eq!(lab.on("h1", left), "");

    lab.inventory([("h1", "ansible_user=ops")]);
    hostwright(&lab, "run play.yml --history", 0, &[]);
    hostwright(&lab, "undo all", 0, &["cannot become root on h1", "undone: [h1]"]);
    assert_eq!(lab.on("h1", left), "/home/ops/.local/state/hostwright");
}
