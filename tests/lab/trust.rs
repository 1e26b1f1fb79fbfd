//! The `agent` transport: who is let in, who is not, and whom tasks run as.

use crate::harness::Expect::{Failed, Unreachable, Works};
use crate::harness::{Expect, Lab, OPS, PING, tests_path};

const AGENT: &str = "ansible_connection=agent";
const PKI: &str = ".local/share/hostwright/pki";

fn pki(lab: &Lab, folder: &str, arguments: &[&str]) {
    lab.command(&["pki"]).args(arguments).env("HOSTWRIGHT_PKI", folder).finish().expect(0, &[]);
}

#[track_caller]
fn call_with(lab: &Lab, credential: &str, expect: Expect) {
    lab.check_with(PING, &[("h1", AGENT, expect)], |run| run.env("HOSTWRIGHT_IDENTITY", credential));
}

#[test]
fn only_a_live_credential_of_the_hosts_authority_gets_in() {
    let lab = Lab::up(2);
    lab.inventory([("h1", ""), ("node_h2", "")]);
    lab.enroll(&[]);
    pki(&lab, PKI, &["issue", "brief", "-o", "brief.pem", "--valid-for", "100ms"]);
    pki(&lab, PKI, &["issue", "ci", "-o", "ci.pem"]);
    pki(&lab, "other", &["init"]);
    lab.here(&format!("cp -a {PKI} stale"));

    lab.check(
        PING,
        &[
            ("node_h2", AGENT, Works),
            ("h2", AGENT, Unreachable("answers under another host's name than 'h2'")),
            ("h1", "ansible_connection=agent hostwright_agent_port=22", Unreachable("failed the handshake")),
        ],
    );
    lab.write("saved.pem", &format!("\u{feff}{}", lab.read("ci.pem").trim_end().replace('\n', "\r\n")));
    call_with(&lab, "saved.pem", Works);
    call_with(&lab, "other/identity.pem", Unreachable("has a certificate from another authority"));

    // From here on the controller accepts the host, so each refusal is the host's.
    let split = |file: &str| {
        let text = lab.read(file);
        let (own, authority) = text.split_at(text.rfind("-----BEGIN").unwrap());
        (own.to_owned(), authority.to_owned())
    };
    lab.write("stranger.pem", &(split("other/identity.pem").0 + &split("ci.pem").1));
    call_with(&lab, "stranger.pem", Unreachable("refused the credential: another authority issued it"));
    lab.write("h2.pem", &lab.on("h2", "cat /etc/hostwright/host.pem"));
    call_with(&lab, "h2.pem", Unreachable("refused the credential: it is not a controller's"));
    let bare = lab.on("h2", "curl -sSk https://h1:7440 2>&1 || true");
    assert!(bare.contains("certificate required"), "{bare}");
    lab.here("sleep 1");
    call_with(&lab, "brief.pem", Unreachable("refused the credential: it expired on"));

    pki(&lab, PKI, &["revoke", "ci"]);
    lab.enroll(&[]).expect(0, &["revoked 1 credential"]);
    call_with(&lab, "ci.pem", Unreachable("refused the credential: it is revoked"));
    lab.enroller(&[]).env("HOSTWRIGHT_PKI", "stale").finish().expect(0, &["h1: ok", "may be an old copy"]);
    call_with(&lab, "ci.pem", Unreachable("refused the credential: it is revoked"));
    // Three enrolments and one good credential.
    lab.wait_until("h1", "[ $(journalctl -u hostwright-agent | grep -c 'refused 10.77.0.') = 6 ]");
    assert_eq!(lab.on("h1", "journalctl -u hostwright-agent | grep -c 'let in 10.77.0.1:'"), "4");
}

#[test]
fn trust_is_never_replaced_in_silence() {
    let lab = Lab::up(1);
    lab.enroll(&[]);
    pki(&lab, "other", &["init"]);
    let files = || lab.on("h1", "cksum /etc/hostwright/*");
    let before = files();
    let with_other = |flags: &[&str]| lab.enroller(flags).env("HOSTWRIGHT_PKI", "other").finish();
    with_other(&[]).expect(2, &["trusts another authority", "--replace-trust"]);
    lab.inventory([("renamed-h1", "")]);
    lab.enroller(&[]).finish().expect(2, &["is enrolled as 'h1'", "--replace-trust"]);
    // A credential alone is enough while no certificate is needed.
    lab.inventory([("h1", "")]);
    let own = format!("{PKI}/identity.pem");
    lab.enroller(&[]).env("HOSTWRIGHT_PKI", "none").env("HOSTWRIGHT_IDENTITY", &own).finish().expect(0, &["h1: ok"]);
    assert_eq!(files(), before);

    with_other(&["--replace-trust"]).expect(0, &["replaced the authority"]);
    call_with(&lab, "other/identity.pem", Works);
    call_with(&lab, &own, Unreachable("another authority"));

    // A host that cannot tell who is revoked lets nobody in, and goes on with its checks.
    lab.on("h1", "echo junk >/etc/hostwright/revoked.json; systemctl restart hostwright-agent");
    call_with(&lab, "other/identity.pem", Unreachable("cannot connect"));
    with_other(&[]).expect(2, &["revoked.json is damaged", "--replace-trust"]);

    // This certificate may expire before or after the connection is proved.
    lab.enroller(&["--replace-trust", "--valid-for", "100ms"]).finish();
    lab.here("sleep 2");
    call_with(&lab, &own, Unreachable("has an expired certificate"));
    lab.enroll(&[]).expect(0, &["renewed the key and the certificate"]);
}

#[test]
fn junk_and_idle_connections_stop_neither_the_timer_nor_a_controller() {
    let lab = Lab::up(1);
    lab.enroll(&["--heal-every", "500ms"]);
    lab.write(
        "callers.py",
        "import socket, time\n\
         held = []\n\
         while True:\n    \
             for n in range(200):\n        \
                 held.append(socket.create_connection(('127.0.0.1', 7440)))\n        \
                 held[-1].send([b'', b'GET / HTTP/1.1\\r\\n\\r\\n', b'\\x16\\x03\\x01\\x02\\x00\\x01'][n % 3])\n    \
             del held[:-400]\n    \
             open('/srv/calling', 'w').close()\n    \
             time.sleep(0.5)\n",
    );
    lab.put("h1", "callers.py", "/srv/callers.py");
    let daemon = lab.on("h1", "systemctl show --value -p MainPID hostwright-agent");
    lab.on("h1", "systemd-run --unit callers python3 /srv/callers.py");
    lab.wait_until("h1", "test -e /srv/calling");

    lab.check(PING, &[("h1", AGENT, Works)]);
    // Each check makes this file if it is missing.
    lab.on("h1", "rm -f /run/hostwright/timer.lock");
    lab.wait_until("h1", "test -e /run/hostwright/timer.lock");
    let open: u32 =
        lab.on("h1", &format!("systemctl -q is-active callers; ls /proc/{daemon}/fd | wc -l")).parse().unwrap();
    assert!((10..100).contains(&open), "the daemon holds {open} descriptors");

    // The callers keep their ends open, and the daemon gives up on them.
    lab.on("h1", "systemctl kill -s STOP callers");
    lab.wait_until("h1", "[ -z \"$(ss -Htn state established sport 7440)\" ]");
}

#[test]
fn tasks_run_as_they_do_over_ssh() {
    let lab = Lab::up(1);
    lab.inventory([("h1", OPS)]);
    lab.enroll(&[]);
    lab.on("h1", "useradd -m app; chmod 700 /home/ops");
    let play = |file: &str| {
        let task =
            format!("shell: 'echo $(id -un) $(id -Gn) $PWD $HOME $USER $SUDO_USER $NOTIFY_SOCKET >>/tmp/{file}'");
        let tasks = ["", "become: true", "become: true, become_user: app", "become: true, become_user: ops"];
        lab.on("h1", &format!("install -m 666 /dev/null /tmp/{file}; chmod -t /tmp"));
        let tasks = tasks.map(|keywords| format!("{{{task}, {keywords}}}")).join(", ");
        format!("[{{hosts: all, gather_facts: false, tasks: [{tasks}]}}]")
    };
    lab.check(&play("ssh"), &[("h1", OPS, Works)]);
    lab.on("h1", "systemctl stop ssh");
    lab.check(&play("agent"), &[("h1", "ansible_connection=agent ansible_user=ops", Works)]);
    // With no user named, it is the one who enrolled the host.
    lab.check(&play("unnamed"), &[("h1", "ansible_connection=agent ansible_user=''", Works)]);
    let expected = "ops ops sudo /home/ops /home/ops ops\nroot root /home/ops /root root ops\napp app /home/app /home/app app ops\nops ops sudo /home/ops /home/ops ops";
    for file in ["ssh", "agent", "unnamed"] {
        assert_eq!(lab.on("h1", &format!("cat /tmp/{file}")), expected, "{file}");
    }
    lab.check(PING, &[("h1", "ansible_connection=agent ansible_user=gone", Failed("there is no user gone"))]);

    let workload = tests_path("bench/node-baseline/play.yml");
    let run = || lab.play_file(&workload, [("h1", "ansible_connection=agent")]).finish().expect(0, &[]).recap("h1");
    assert!(run().contains("changed="));
    assert!(!run().contains("changed="));
}
