//! What the healer puts right, and what it leaves alone.

use super::{Host, KEPT, assert_says};
use crate::harness::{OPS, tests_path};

/// Under the lock, so that one check finds it all.
const DAMAGE: &str = "flock /run/hostwright/lock sh -ec '
    echo edited >>/etc/node/conf.d/proxy.conf; echo edited >>/etc/node/conf.d/logs.conf
    rm -r /etc/containerd/certs.d/quay.io; chmod 600 /etc/node/peers
    sysctl -qw net.core.somaxconn=100; systemctl -q disable --now node-idle'";

fn state_script() -> String {
    std::fs::read_to_string(tests_path("bench/node-baseline/state.sh")).unwrap()
}

#[test]
fn the_baseline_heals_with_no_network_and_after_a_reboot() {
    let host = Host::enrolled(OPS, "500ms");
    let play = tests_path("bench/node-baseline/play.yml");
    assert_says(
        &host.command(0, &["run", &play, "--pin", "node"]),
        &[
            "repaired   Configure components (6 items)\n",
            "watched    Create service accounts (2 items): an account\n",
            "watched    Keep SSH running: sshd\n",
            "uncovered  Count routes: a command that is not tagged heal\n",
        ],
    );
    let pinned = host.sh(&state_script());
    assert_says(&host.command(0, &["status"]), &["h1: ok\n", "baseline node: "]);

    for round in 1..=2 {
        host.lab.hosts(&["cut", "h1"]);
        host.sh(&format!("rm -f /var/lib/hostwright/heal.log\n{DAMAGE}"));
        host.wait_for_checks(2);
        assert_eq!(host.sh(&state_script()), pinned, "round {round}");
        let log = host.sh("hostwright-agent heal log");
        assert_says(
            &log,
            &[
                "/etc/node/conf.d/proxy.conf has other content; the old file is kept as /var/lib/hostwright/history/",
                "/etc/containerd/certs.d/quay.io is missing",
                "/etc/containerd/certs.d/quay.io/hosts.toml is missing",
                "/etc/node/peers has mode 0600, not 0644",
                "net.core.somaxconn is not in force as wanted",
                "node-idle is disabled; node-idle is not running",
            ],
        );
        assert_eq!(log.matches("ran the handler 'Restart the service'").count(), 1, "{log}");
        // Once for the run's own restart, and then once for the damage and once for the handler.
        let stops = host.sh("journalctl --sync; journalctl -b -u node-idle | grep -c Stopped");
        assert_eq!(stops, if round == 1 { "3" } else { "2" });
        assert_says(&host.sh("journalctl -b -u hostwright-agent"), &["repaired /etc/node/peers"]);
        assert_eq!(host.sh(&format!("{KEPT}; tail -qn1 $(kept proxy.conf); kept . | wc -l")), "edited\n2");
        if round == 1 {
            host.lab.hosts(&["reboot", "h1"]);
            host.lab.wait_until("h1", "systemctl is-system-running | grep -E 'running|degraded'");
        }
    }

    host.lab.hosts(&["mend", "h1"]);
    host.sh("userdel exporter");
    host.wait_for_checks(2);
    host.sh("! id exporter");
    assert_says(&host.command(10, &["status"]), &["h1: drift\n", "drift: user exporter", "only watched (an account)"]);
    let status: serde_json::Value = serde_json::from_str(&host.command(10, &["status", "--json"])).unwrap();
    assert_eq!(status["h1"]["drift"][0]["subject"], "user exporter");
    let metrics = host.sh("cat /var/lib/node_exporter/textfile_collector/hostwright.prom");
    assert_says(&metrics, &["\nhostwright_open_drift 1\n", "\nhostwright_failures_total 0\n"]);
    assert_eq!(host.command(0, &["heal", "log", "h1"]).matches("drift: user exporter").count(), 1);
}

#[test]
fn a_healthy_host_is_never_touched() {
    let host = Host::enrolled("", "100ms");
    host.lab.write("app.j2", "port={{ 40 + 40 }}\nmode=fast\n");
    host.command(0, &["run", &tests_path("bench/node-baseline/play.yml"), "--pin", "node"]);
    let play = "handlers: [{name: Restart, service: {name: node-idle, state: restarted}}], tasks: [
        {template: {src: app.j2, dest: /etc/app.conf, mode: '0644'}, notify: Restart},
        {lineinfile: {path: /etc/app.conf, regexp: ^mode=, line: mode=safe}},
        {file: {path: /etc/app.conf, mode: '0600'}},
        {copy: {content: once, dest: /srv/download}},
        {copy: {src: /srv/download, remote_src: true, dest: /srv/tool}},
        {file: {path: /srv/download, state: absent}},
        {copy: {src: /etc/systemd/system/node-idle.service, remote_src: true, dest: /etc/systemd/system/app.service}},
        {name: Stop, service: {name: app, state: stopped}},
        {service: {name: app, state: started}}]";
    let output = host.run(0, play, &["--pin", "app"]);
    assert_says(&output, &["uncovered  Stop: a later task changes it", "uncovered  copy: a later task replaces it"]);

    let snapshot = "find /etc /srv /opt /var/lib/node /var/log/node /var/lib/hostwright -printf '%p %i %C@\\n'
        systemctl show -p InvocationID node-idle ssh app";
    let before = host.sh(snapshot);
    host.wait_for_checks(100);
    assert_eq!(host.sh(snapshot), before);
    host.command(0, &["status"]);

    host.heal_after("rm /srv/tool; echo x >/etc/app.conf");
    assert_eq!(host.sh("cat /etc/app.conf /srv/tool; stat -c ' %a' /etc/app.conf"), "port=80\nmode=safe\nonce 600");
}

#[test]
fn the_healer_holds_back() {
    let host = Host::without_timer("");
    host.sh("printf '#!/bin/sh\\necho Kubernetes v1.33.4\\n' >/usr/local/bin/kubelet; chmod +x /usr/local/bin/kubelet");
    let play = "tasks: [{copy: {content: pinned, dest: /srv/a}}, {file: {path: /srv/tree, state: absent}}]";
    host.run(0, play, &["--pin", "base"]);
    let holds = |cause: &str, words: &str, cure: &str| {
        assert_says(&host.heal_after(&format!("printf drift >/srv/a; {cause}")), &[words]);
        assert_eq!(host.sh("cat /srv/a"), "drift");
        host.heal_after(&format!("{cure}; hostwright-agent resume --suspended"));
        assert_eq!(host.sh("cat /srv/a"), "pinned");
    };
    let busy = "cp /bin/sleep /srv/kubeadm; systemd-run -q -u busy -p Type=exec /srv/kubeadm 999";
    holds(busy, "kubeadm is running", "systemctl stop busy");
    let version = |from, to| format!("sed -i s/{from}/{to}/ /usr/local/bin/kubelet");
    holds(&version("33", "34"), "the kubelet went from v1.33.4 to v1.34.4", &version("34", "33"));
    host.command(0, &["heal", "pause", "h1", "--for", "2h"]);
    host.lab.hosts(&["reboot", "h1"]);
    host.lab.wait_until("h1", "systemctl is-system-running | grep -E 'running|degraded'");
    holds(":", "healing is paused until", ":");
    assert_says(&host.heal_after("mkdir -p /srv/tree/data"), &["never deletes a directory tree"]);
    host.sh("rm -r /srv/tree");

    let fight = "printf theirs >/srv/a; hostwright-agent heal now >/dev/null; cat /srv/a; echo";
    let rounds =
        host.sh(&format!("hostwright-agent resume --suspended >/dev/null; for n in 1 2 3 4 5; do {fight}; done"));
    assert_eq!(rounds, "pinned\npinned\npinned\ntheirs\ntheirs");
    assert_says(&host.command(10, &["status"]), &["second owner: /srv/a"]);
    holds(":", "it has a second owner", ":");

    host.command(0, &["enroll", "all", "--heal-mode", "report"]);
    assert_says(&host.heal_after("printf drift >/srv/a"), &["enrolled to report only"]);
    assert_says(&host.command(0, &["heal", "unpin", "h1"]), &["h1: unpinned base"]);
    assert_eq!(host.sh("cat /srv/a; find /var/lib/hostwright/baselines /var/lib/hostwright/blobs -type f"), "drift");
    host.command(0, &["status"]);
    host.sh("systemctl stop hostwright-agent");
    assert_says(&host.command(10, &["status"]), &["agent stopped"]);
}

#[test]
fn handlers_run_only_where_they_may() {
    let host = Host::without_timer("");
    let play = "handlers: [
        {name: Tagged, shell: 'echo {{ inventory_hostname }} >>/srv/ran', tags: [heal], notify: Then},
        {name: Then, copy: {content: then, dest: /srv/then}},
        {name: Plain, shell: echo plain >>/srv/ran},
        {name: Depends, copy: {content: x, dest: /srv/depends}, when: made.changed},
        {name: Broken, shell: 'echo >>/srv/tries; test -e /srv/fixed', tags: [heal]}], tasks: [
        {name: A, copy: {content: a, dest: /srv/a}, notify: Tagged},
        {name: B, copy: {content: b, dest: /srv/b}, notify: Plain},
        {name: C, copy: {content: c, dest: /srv/c}, notify: Plain, tags: [heal]},
        {name: D, copy: {content: d, dest: /srv/d}, notify: Broken},
        {name: E, shell: {cmd: echo made >/srv/e, creates: /srv/e}, tags: [heal]},
        {name: F, copy: {content: f, dest: /srv/f}, no_log: true},
        {name: G, copy: {content: g, dest: /srv/g}, tags: [no_heal]},
        {name: H, copy: {content: h, dest: /tmp/h}},
        {name: I, copy: {content: i, dest: /srv/i}, register: made, notify: Depends},
        {name: J, copy: {content: j, dest: /srv/j}}, {name: K, shell: echo k >>/srv/j},
        {name: L, lineinfile: {path: /srv/j, line: l, create: true}}]";
    host.sh("touch /srv/fixed");
    assert_says(
        &host.run(0, play, &["--pin", "base"]),
        &[
            "=> will keep 4 in place, watch 3, and leave 5 uncovered",
            "watched    I: its handler 'Depends' depends on the registered result 'made'",
            "watched    L: the task that writes its file is uncovered",
            "watched    B: its handler 'Plain' is a command that is not tagged",
        ],
    );
    let output = host.heal_after("rm /srv/*");
    assert_says(&output, &["did not run the handler 'Plain'", "failed: handler 'Broken'"]);
    assert_eq!(host.sh("echo /srv/*; cat /srv/ran"), "/srv/a /srv/c /srv/d /srv/e /srv/ran /srv/then /srv/tries\nh1");
    host.sh("for n in 1 2 3 4; do hostwright-agent now; done");
    assert_eq!(host.sh("wc -l </srv/tries"), "3");
    assert_says(
        &host.heal_after("touch /srv/fixed; hostwright-agent resume --suspended"),
        &["ran the handler 'Broken'"],
    );
}

#[test]
fn a_unit_is_read_anew_before_its_restart_and_scripts_are_pinned() {
    let host = Host::without_timer("");
    host.lab.write("make.sh", "#!/bin/sh\necho made >>/srv/$1\n");
    let play = r#"handlers: [
        {name: Restart, service: {name: app, state: restarted}}, {name: Reload, systemd: {daemon_reload: true}},
        {name: Script, script: make.sh handled, tags: [heal]}, {name: Never, script: make.sh never, tags: [heal]}], tasks: [
        {copy: {content: "[Service]\nType=exec\nExecStart=sleep 1000\n[Install]\nWantedBy=multi-user.target\n",
                dest: /etc/systemd/system/app.service}, notify: [Restart, Reload]},
        {service: {name: app, state: started, enabled: true}},
        {script: {cmd: make.sh made, creates: /srv/made}, tags: [heal], notify: Script},
        {copy: {content: quiet, dest: /srv/quiet}, changed_when: false, notify: Never}]"#;
    host.run(0, play, &["--pin", "base"]);
    host.heal_after("rm /srv/*; sed -i s/1000/2000/ /etc/systemd/system/app.service; systemctl daemon-reload");
    assert_eq!(host.sh("echo /srv/*; pgrep -cfx 'sleep 1000'"), "/srv/handled /srv/made /srv/quiet\n1");

    // A unit that is right is seen without systemctl, and one that has died is not taken for right.
    let checked = host.heal_after("chmod -x /usr/bin/systemctl");
    assert_eq!(checked, "everything is as pinned");
    let died = "chmod +x /usr/bin/systemctl; systemctl kill -s KILL app; while systemctl -q is-active app; do :; done";
    assert_says(&host.heal_after(died), &["app is not running"]);
}

#[test]
fn secrets_stay_out_of_the_log_and_files_off_a_bare_mount_point() {
    let host = Host::without_timer("");
    host.lab.write("password", "p");
    host.lab.write("secret.yml", "{token: t0ken-t0ken, folder: hidden-folder}");
    host.lab.command(&["vault", "encrypt", "--vault-password-file", "password", "secret.yml"]).finish().expect(0, &[]);
    host.sh("mkdir /srv/data; mount -t tmpfs none /srv/data");
    let play = |mode| {
        format!(
            r#"vars_files: [secret.yml], tasks: [
            {{copy: {{content: "t={{{{ token }}}}", dest: /srv/a, validate: "sh -c '! test -e /srv/bad || ! cat $0 >&2' %s"}}}},
            {{file: {{path: "/srv/{{{{ folder }}}}", state: directory, mode: '{mode}'}}}},
            {{file: {{path: /srv/data/app, state: directory}}}},
            {{shell: {{cmd: touch /srv/data/made, creates: /srv/data/made}}, tags: [heal]}}]"#
        )
    };
    host.run(0, &play("0755"), &["--pin", "base", "--vault-password-file", "password"]);
    let checked = host.heal_after("rm -r /srv/a /srv/hidden-folder; touch /srv/bad; umount /srv/data");
    assert_says(&checked, &["t=********", "repaired /srv/********", "/srv/data is not mounted"]);
    assert_eq!(host.sh("ls /srv/data"), "");
    host.heal_after("rm /srv/bad; mount -t tmpfs none /srv/data");
    assert_eq!(host.sh("ls /srv/data"), "app\nmade");

    host.run(0, &play("0700"), &["--vault-password-file", "password"]);
    let shown = host.sh("hostwright-agent status || :; hostwright-agent log; journalctl -u hostwright-agent");
    assert_says(&shown, &["suspended: /srv/********", "suspended /srv/********"]);
    assert!(!shown.contains("t0ken") && !shown.contains("hidden"), "{shown}");
}

#[test]
fn access_lists_and_capabilities_heal_but_not_on_a_users_program() {
    let host = Host::without_timer("");
    host.sh("touch /opt/data; cp /usr/bin/id /opt/tool; install -o ops /usr/bin/id /opt/own");
    let tasks = "tasks: [
        {ansible.posix.acl: {path: /opt/data, entry: 'user:ops:r', state: present}},
        {community.general.capabilities: {path: '/opt/{{ item }}', capability: cap_kill=ep}, loop: [tool, own]}]";
    host.run(0, tasks, &["--pin", "access"]);
    host.heal_after("setfacl -b /opt/data; setcap -r /opt/tool -r /opt/own");
    let state = host.sh("getfacl -cp /opt/data | grep ops; getcap /opt/tool /opt/own");
    assert_eq!(state, "user:ops:r--\n/opt/tool cap_kill=ep");
    assert_says(&host.sh("hostwright-agent heal log"), &["/opt/data lacks the ACL entry user:ops:r"]);
    assert_says(&host.command(10, &["status"]), &["a user may have put another program in its place"]);
}
