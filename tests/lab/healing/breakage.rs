//! A repair that breaks a service is taken back, and a pin that breaks one fails.

use super::{Host, assert_says, unit};

/// `web` runs only while its config has the word that `/srv/accepted` holds.
fn web(lines: &str, state: &str) -> String {
    format!(
        "handlers: [{{name: Restart, systemd: {{name: web, state: {state}}}}}], tasks: [{},
        {{copy: {{dest: /etc/web.conf, content: \"old\\n\", mode: '0644', owner: root}}, notify: Restart}},
        {{copy: {{dest: /srv/other, content: pinned}}}}, {{systemd: {{name: web, state: started, daemon_reload: true}}}}]",
        unit("web", lines)
    )
}

const TEST: &str = "grep -qf /srv/accepted /etc/web.conf";
const MIGRATE: &str = "echo new | tee /srv/accepted >/etc/web.conf; chown ops /etc/web.conf; chmod 640 /etc/web.conf
    systemctl restart web";
const STATE: &str = "echo $(systemctl is-active web) $(cat /etc/web.conf) $(stat -c '%U %a' /etc/web.conf)";

fn is_taken_back(lines: &str, state: &str) -> Host {
    let host = Host::without_timer("");
    host.sh("echo old >/srv/accepted");
    host.run(0, &web(lines, state), &["--pin", "node"]);
    host.sh(&format!("{MIGRATE}; printf drift >/srv/other"));
    let checked = host.command(2, &["heal", "now", "all"]);
    assert_says(&checked, &["took back the repair of /etc/web.conf (node)", "web.service is up again"]);
    assert_eq!(host.sh(&format!("{STATE}; cat /srv/other")), "active new ops 640\npinned");
    host
}

#[test]
fn a_repair_that_stops_a_start_is_taken_back_until_a_person_acts() {
    let host = is_taken_back(&format!("ExecStartPre={TEST}\\nExecStart=sleep infinity"), "restarted");
    host.lab.hosts(&["reboot", "h1"]);
    host.lab.wait_until("h1", "systemctl is-system-running | grep -E 'running|degraded'");
    host.sh("systemctl start web; hostwright-agent resume");
    let invocation = || host.sh("systemctl show -p InvocationID web");
    let before = invocation();
    host.sh("! hostwright-agent heal now");
    assert_eq!(invocation(), before);
    assert_says(
        &host.command(10, &["status"]),
        &["taken back: /etc/web.conf (node): after its repair web.service has failed"],
    );

    host.heal_after("echo old >/srv/accepted; hostwright-agent resume --suspended --only /etc/web.conf");
    assert_eq!(host.sh(STATE), "active old root 644");
    host.command(0, &["status"]);
}

#[test]
fn a_repair_that_kills_a_service_later_is_taken_back() {
    is_taken_back(&format!("Restart=always\\nExecStart=sh -c 'sleep 2; {TEST} && exec sleep infinity'"), "restarted");
}

#[test]
fn a_repair_that_a_reload_refuses_is_taken_back() {
    is_taken_back(&format!("ExecStart=sleep infinity\\nExecReload={TEST}"), "reloaded");
}

#[test]
fn a_check_that_is_killed_on_the_way_back_is_finished_by_the_next() {
    let host = Host::without_timer("");
    host.sh("echo old >/srv/accepted");
    host.run(0, &web(&format!("ExecStartPre={TEST}\\nExecStart=sleep infinity"), "restarted"), &["--pin", "node"]);
    for point in ["after the change", "before the units are watched", "after a repair is taken back"] {
        host.sh(&format!(
            "hostwright-agent resume --suspended; systemctl reset-failed; {MIGRATE}
            cd /run/hostwright; echo 1 kill {point} >fault; ! hostwright-agent now; grep '{point}' struck; rm struck
            ! hostwright-agent now"
        ));
        assert_eq!(host.sh(STATE), "active new ops 640", "{point}");
    }
}

#[test]
fn a_pin_that_leaves_a_unit_dead_fails_and_spares_the_others() {
    let hosts = Host::fleet(2, "1d");
    let play = |keywords: &str| {
        format!(
            "{keywords} handlers: [{{name: Restart, systemd: {{name: demo, state: restarted, daemon_reload: true}}}}],
            tasks: [{{block: [{}], notify: Restart}}, {}, {},
            {{systemd: {{name: '{{{{ item }}}}', state: started, daemon_reload: true}}, loop: [demo, once, ended]}},
            {{command: systemctl stop ended}}]",
            unit("demo", "ExecStart=sh -c '{{ does }}'"),
            unit("once", "Type=oneshot\\nExecStart=true"),
            unit("ended", "ExecStart=sleep infinity")
        )
    };
    hosts.run(0, &play("serial: 1,"), &["--pin", "demo", "-e", "does='sleep infinity'"]);
    let failed = hosts.run(2, &play("serial: 1,"), &["--pin", "demo", "-e", "does='sleep 2; false'"]);
    assert_says(
        &failed,
        &["fatal: [h1]: FAILED! => not pinned: the run leaves a unit down", "demo.service has failed"],
    );
    hosts.lab.on("h2", "systemctl is-active demo; grep infinity /etc/systemd/system/demo.service");
    hosts.command(10, &["status", "h1"]);

    let failed = hosts.run(2, &play(""), &["--pin", "demo", "-e", "does='sleep 2'"]);
    assert_says(&failed, &["fatal: [h1]", "fatal: [h2]", "demo.service is not running"]);
}

#[test]
fn a_script_that_restarts_the_service_is_verified_too() {
    let host = Host::without_timer("");
    host.sh("echo old >/srv/accepted; echo 'systemctl restart --no-block web' >/srv/control");
    let service = format!("tasks: [{}]", unit("web", &format!("ExecStartPre={TEST}\\nExecStart=sleep infinity")));
    host.run(0, &service, &[]);
    let play = "handlers: [{name: Restart, command: sh /srv/control, tags: [heal]}],
        tasks: [{copy: {dest: /etc/web.conf, content: old}, notify: Restart}]";
    host.run(0, play, &["--pin", "node"]);
    host.sh(&format!("{MIGRATE}; ! hostwright-agent now"));
    assert_eq!(host.sh(STATE), "active new ops 640");
}

#[test]
fn no_handler_runs_after_one_that_failed() {
    let host = Host::without_timer("");
    host.sh("echo old >/srv/accepted");
    let gates = format!(
        "handlers: [{{name: Excused, listen: Restart, command: 'false', ignore_errors: true, tags: [heal]}},
        {{name: Test, listen: Restart, command: {TEST}, tags: [heal]}}, "
    );
    host.run(0, &web("ExecStart=sleep infinity", "restarted").replace("handlers: [", &gates), &["--pin", "node"]);
    let invocation = "systemctl show -p InvocationID web";
    let before = host.sh(&format!("{MIGRATE}; {invocation}"));
    assert_says(&host.command(2, &["heal", "now", "h1"]), &["the handler 'Test' failed"]);
    assert_eq!([host.sh(STATE), host.sh(invocation)], ["active new ops 640".into(), before]);
    assert!(!host.command(10, &["status"]).contains("owed"));
}

#[test]
fn a_pin_checks_the_units_of_commands_and_hidden_tasks() {
    let host = Host::without_timer("");
    host.run(0, &format!("tasks: [{}]", unit("web", "ExecStart=sh -c 'sleep 1; false'")), &[]);
    for task in ["command: systemctl restart web", "service: {name: web, state: restarted}, no_log: true"] {
        assert_says(&host.run(2, &format!("tasks: [{{{task}}}]"), &["--pin", "node"]), &["web.service has failed"]);
    }
    host.run(0, "tasks: [{service: {name: web, state: restarted}, tags: [no_heal]}]", &["--pin", "node"]);
}
