//! Restarts keep the play's `serial` and `throttle`.

use super::{Host, assert_says, unit};

const HOSTS: [&str; 3] = ["h1", "h2", "h3"];

/// `db` takes a second to start, and answers on its port only after that.
fn pinned(keywords: &str, of_handler: &str) -> Host {
    let hosts = Host::fleet(3, "500ms");
    let lines =
        "ExecStartPre=sh -c 'sleep 1; grep -qf /srv/accepted /etc/db.conf'\\nExecStart=python3 -m http.server 8000";
    HOSTS.iter().for_each(|host| drop(hosts.lab.on(host, "echo = >/srv/accepted")));
    let play = format!(
        "{keywords} handlers: [{{name: Restart, systemd: {{name: db, state: restarted}}, {of_handler}}}], tasks: [{},
        {{name: Config, copy: {{dest: /etc/db.conf, content: a=1}}, notify: Restart}}, {{copy: {{dest: /srv/plain, content: a}}}},
        {{systemd: {{name: db, state: started, daemon_reload: true}}}}]",
        unit("db", lines)
    );
    let output = hosts.run(0, &play, &["--pin", "node"]);
    assert_says(&output, &["repaired   Config: not on the timer, but by `heal now`, 1 host at a time"]);
    hosts
}

/// Logs how many of the three answer, some twenty times a second.
const PROBE: &str = r#"systemd-run -q -u probe -p StandardOutput=file:/srv/answers bash -c 'while sleep .05; do
    for n in 1 2 3; do (: </dev/tcp/10.77.0.1$$n/8000) 2>/dev/null && echo; done | wc -l; done'"#;

#[test]
fn two_of_three_hosts_answer_at_every_moment() {
    let hosts = pinned("serial: 1,", "");
    hosts.sh(PROBE);
    HOSTS.iter().for_each(|host| drop(hosts.lab.on(host, "printf a=2 >/etc/db.conf; rm /srv/plain")));
    HOSTS.iter().for_each(|host| hosts.lab.wait_until(host, "test -e /srv/plain"));
    hosts.wait_for_checks(3);
    assert_says(&hosts.command(10, &["status"]), &["its restart is made by `heal now`, 1 host at a time"]);
    assert_eq!(hosts.sh("sort -u /srv/answers"), "3");

    hosts.command(0, &["heal", "now", "all"]);
    HOSTS.iter().for_each(|host| assert_eq!(hosts.lab.on(host, "cat /etc/db.conf"), "a=1"));
    assert_eq!(hosts.sh("sort -u /srv/answers | xargs"), "2 3");
    hosts.command(0, &["status"]);

    // A service that is down already waits for nobody.
    hosts.lab.on("h2", "flock /run/hostwright/lock sh -c 'systemctl stop db; printf junk >/etc/db.conf'");
    hosts.lab.wait_until("h2", "grep a=1 /etc/db.conf && systemctl is-active db");
}

#[test]
fn a_host_that_breaks_calls_off_the_turns_of_the_others() {
    let hosts = pinned("", "throttle: 1");
    HOSTS.iter().for_each(|host| drop(hosts.lab.on(host, "echo migrated | tee /srv/accepted >/etc/db.conf")));
    let invocations = || ["h2", "h3"].map(|host| hosts.lab.on(host, "systemctl show -p InvocationID db"));
    let before = invocations();
    let checked = hosts.command(2, &["heal", "now", "all"]);
    assert_says(&checked, &["h1: failed: taken back: /etc/db.conf", "h3: failed: its restart was not made, since h1"]);
    assert_eq!(invocations(), before);
}

#[test]
fn a_turn_lasts_until_the_handlers_own_wait_is_over() {
    let hosts = Host::fleet(2, "1d");
    let lines =
        "RuntimeDirectory=db\\nExecStart=sh -c 'touch /srv/began; sleep 7; touch /run/db/ready; exec sleep infinity'";
    let play = format!(
        "serial: 1, handlers: [{{name: Restart, systemd: {{name: db, state: restarted, daemon_reload: true}}}},
        {{name: Wait, listen: Restart, wait_for: {{path: /run/db/ready}}}}],
        tasks: [{}, {{copy: {{dest: /etc/db.conf, content: a}}, notify: Restart}}]",
        unit("db", lines)
    );
    hosts.run(0, &play, &["--pin", "node"]);
    HOSTS[..2].iter().for_each(|host| drop(hosts.lab.on(host, "rm /etc/db.conf")));
    hosts.command(0, &["heal", "now", "all"]);
    let time = |host, path| hosts.lab.on(host, &format!("stat -c %.3Y {path}")).parse::<f64>().unwrap();
    assert!(time("h1", "/run/db/ready") < time("h2", "/srv/began"));
}
