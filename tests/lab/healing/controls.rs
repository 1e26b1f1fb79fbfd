//! Pauses, `resume`, the deadline of a check, partial pins, and baselines of the first format.

use super::{Host, assert_says, unit};

#[test]
fn the_end_of_a_pause_takes_back_no_run() {
    let host = Host::without_timer("");
    let play = "tasks: [{copy: {dest: '/srv/{{ item }}', content: '{{ v }}'}, loop: [a, b]}]";
    host.run(0, play, &["-e", "v=1", "--pin", "node"]);
    host.run(0, play, &["-e", "v=2"]);
    host.command(0, &["heal", "pause", "all"]);
    for (flags, expected) in [(&[][..], "22"), (&["--suspended", "--only", "/srv/b"], "21"), (&["--suspended"], "11")] {
        let said = host.command(0, &[&["heal", "resume", "all"], flags].concat());
        assert_eq!(said.contains("still suspended, until `--suspended`: /srv/a, /srv/b"), flags.is_empty(), "{said}");
        host.heal_after(":");
        assert_eq!(host.sh("cat /srv/a /srv/b"), expected);
    }
}

#[test]
fn one_thing_can_be_paused() {
    let host = Host::without_timer("");
    let play = format!(
        "handlers: [{{name: Restart, service: {{name: app, state: restarted}}}}], tasks: [{},
        {{copy: {{dest: '/srv/{{{{ item }}}}', content: pinned}}, loop: [a, ab], notify: Restart}},
        {{service: {{name: app, state: started}}}}]",
        unit("app", "ExecStart=sleep infinity")
    );
    host.run(0, &play, &["--pin", "node"]);
    let refused = host.command(2, &["heal", "pause", "h1", "--only", "/srv/b"]);
    assert_says(&refused, &["'/srv/b' is not pinned on this host, and these are: /srv/a, /srv/ab, ", "app.service"]);
    host.command(0, &["heal", "pause", "h1", "--only", "/srv//a", "--only", "app", "--reason", "incident\n412"]);
    host.heal_after("printf edit | tee /srv/a /srv/ab; systemctl stop app");
    let state = || host.sh("cat /srv/a /srv/ab; systemctl is-active app || :");
    assert_eq!(state(), "editpinnedinactive");
    assert_says(&host.command(10, &["status"]), &["\n  /srv//a is paused until 20", ", by root@", r": incident\n412"]);
    let status: serde_json::Value = serde_json::from_str(&host.command(10, &["status", "--json"])).unwrap();
    assert_eq!(status["h1"]["pauses"][1]["only"], "app");

    assert_says(&host.heal_after("hostwright-agent resume --only app.service"), &["ran the handler 'Restart'"]);
    assert_eq!(state(), "editpinnedactive");
    host.heal_after("hostwright-agent pause --only /srv/a --for 1s; hostwright-agent resume --only /srv");
    assert_eq!(state(), "pinnedpinnedactive");
}

#[test]
fn a_check_that_hangs_is_ended_and_the_rest_is_healed() {
    let host = Host::without_timer("");
    let play = "tasks: [{copy: {dest: /srv/a, content: a, validate: 'sh -c \"! test -e /srv/hang || sleep 1000\" %s'}},
        {copy: {dest: /srv/b, content: b}}]";
    host.run(0, play, &["--pin", "node"]);
    host.sh("rm /srv/a /srv/b; touch /srv/hang; echo 3 >/run/hostwright/deadline; ! hostwright-agent timed-check");
    assert_says(&host.command(10, &["status"]), &["failed: /srv/a: a check hung here and was ended"]);
    assert_says(&host.heal_after(":"), &["repaired /srv/b", "a check hung here"]);
    host.heal_after("pkill -x sleep; rm /srv/hang /run/hostwright/deadline; hostwright-agent resume --suspended");
    assert_eq!(host.sh("cat /srv/a /srv/b"), "ab");
}

#[test]
fn a_partial_pin_drops_renamed_and_moved_tasks() {
    let host = Host::without_timer("");
    let write =
        |name: &str, tag: &str| format!("{{name: {name}, copy: {{dest: /srv/{name}, content: x}}, tags: {tag}}}");
    let version = |[first, second, included]: [&str; 3], tag: &str| {
        host.lab.write("inner.yml", &format!("[{}, {}]", write(included, "base"), write("inner_other", "other")));
        let tasks = [write(first, "base"), write(second, tag), write("other", "other")].join(", ");
        format!("tasks: [{tasks}, {{include_tasks: inner.yml, tags: always}}]")
    };
    host.run(0, &version(["old", "retagged", "inner_old"], "other"), &["--pin", "node"]);
    host.lab.write("extra.yml", &format!("[{{hosts: all, gather_facts: false, tasks: [{}]}}]", write("extra", "base")));
    host.command(0, &["run", "extra.yml", "--pin", "node", "--tags", "base"]);
    let pinned = host.run(0, &version(["new", "moved", "inner_new"], "base"), &["--pin", "node", "--tags", "base"]);
    assert_says(&pinned, &["dropped    /srv/old", "dropped    /srv/retagged", "dropped    /srv/inner_old"]);
    host.heal_after("rm /srv/*");
    assert_eq!(host.sh("ls /srv | xargs"), "extra inner_new inner_other moved new other");
}

/// The archive is what commit 4367614 stored for this play.
#[test]
fn a_baseline_of_the_first_format_heals_and_asks_for_a_new_pin() {
    let host = Host::without_timer("");
    let play = "handlers: [{name: Note, shell: echo noted >/srv/noted, tags: [heal]}],
        tasks: [{name: Greet, copy: {dest: /srv/greeting, content: hello}, notify: Note}]";
    host.lab.write("state", include_str!("state-1.tar.gz.base64"));
    host.lab.put("h1", "state", "/tmp/state");
    host.heal_after("base64 -d /tmp/state | tar -xz -C /var/lib/hostwright");
    assert_eq!(host.sh("cat /srv/greeting /srv/noted"), "hellonoted");
    assert_says(
        &host.command(0, &["status"]),
        &["h1: needs a new pin", "pin it again, with a full run and `--pin node`"],
    );
    host.run(0, play, &["--pin", "node"]);
    assert_says(&host.command(0, &["status"]), &["h1: ok"]);
}

#[test]
fn a_pin_forgets_an_owed_handler_that_the_playbook_has_lost() {
    let host = Host::without_timer("");
    let play = "handlers: [{name: Old, shell: test ! -e /srv/refuse && touch /srv/ran, tags: [heal]}],
        tasks: [{copy: {dest: /srv/a, content: a}, notify: Old}]";
    host.run(0, play, &["--pin", "node"]);
    assert_says(&host.heal_after("rm /srv/*; touch /srv/refuse"), &["failed: handler 'Old'"]);
    host.run(0, "tasks: [copy: {dest: /srv/a, content: a}]", &["--pin", "node"]);
    host.heal_after("rm /srv/refuse");
    assert_eq!(host.sh("ls /srv"), "a");
}
