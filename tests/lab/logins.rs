//! Keys, certificates, ssh-agent and passwords.

use std::process::{Child, Command, Stdio};

use crate::harness::Expect::{Unreachable, Works};
use crate::harness::{Lab, PING, eventually};

const MAKE_KEYS: &str = "
    new() { name=$1; shift; ssh-keygen -q -f $name -N '' -a 1 \"$@\"; cat $name.pub >>authorized; }
    new ed25519 -t ed25519
    new ecdsa256 -t ecdsa; new ecdsa384 -t ecdsa -b 384; new ecdsa521 -t ecdsa -b 521
    new rsa -t rsa -b 2048; new rsa-pem -t rsa -b 2048 -m PEM
    new ecdsa-pem -t ecdsa -m PEM; new pkcs8 -t ecdsa -m PKCS8
    new locked -t ed25519 -N open-sesame; new locked-pem -t rsa -b 2048 -m PEM -N open-sesame
    new locked-pkcs8 -t ecdsa -m PKCS8 -N open-sesame
    sed 's/$/\\r/' ed25519 >crlf; printf %s \"$(cat ed25519)\" >unfinished; cp ed25519 'a 100% key'
    { printf '\\357\\273\\277'; cat rsa-pem; } >bom; sed 's/^/\\t/; s/$/  /' ed25519 >spaced; cp ed25519 clé
    ssh-keygen -q -t ed25519 -N '' -f stranger; echo junk >junk";

/// One host that accepts all the keys above but `stranger`.
fn with_keys() -> Lab {
    let lab = Lab::up(1);
    lab.here(MAKE_KEYS);
    lab.put("h1", "authorized", "/etc/ssh/lab_keys");
    lab.sshd("h1", "");
    lab
}

struct SshAgent(Child);

impl SshAgent {
    /// Listens at `name` in the scratch folder.
    fn start(lab: &Lab, name: &str) -> Self {
        let socket = lab.path(name);
        let agent =
            Self(Command::new("ssh-agent").args(["-D", "-a"]).arg(&socket).stdout(Stdio::null()).spawn().unwrap());
        assert!(eventually(|| socket.exists()));
        agent
    }
}

impl Drop for SshAgent {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn key_files_of_every_kind() {
    let plain = "ed25519 ecdsa256 ecdsa384 ecdsa521 rsa rsa-pem ecdsa-pem pkcs8 crlf unfinished bom spaced clé";
    let mut keys: Vec<_> = plain.split(' ').map(|file| (file, "", Works)).collect();
    keys.extend([
        ("a 100% key", "", Works),
        ("locked", "open-sesame", Works),
        ("locked-pem", "open-sesame", Works),
        ("locked-pkcs8", "open-sesame", Works),
        ("stranger", "", Unreachable("stranger: it was not accepted")),
        ("junk", "", Unreachable("junk: it is not a private key")),
        ("missing", "", Unreachable("missing: there is no such file")),
    ]);
    let lines = keys.iter().map(|(file, passphrase, expect)| {
        let variables = format!("ansible_private_key_file='{file}' ansible_private_key_passphrase='{passphrase}'");
        (file.replace([' ', '%'], ""), variables, *expect)
    });
    let lines: Vec<_> = lines.collect();
    let mut cases: Vec<_> = lines.iter().map(|(name, variables, expect)| (&**name, &**variables, *expect)).collect();
    let inline = r#"ansible_private_key_file='' ansible_private_key="{{ lookup('file', 'ed25519') }}""#;
    cases.push(("inline", inline, Works));
    with_keys().check(PING, &cases);
}

#[test]
fn a_passphrase_is_asked_for_once_or_named_as_missing() {
    let lab = with_keys();
    let (root, ops) = ("ansible_private_key_file=locked", "ansible_private_key_file=locked ansible_user=ops");
    lab.check(PING, &[("root", root, Unreachable("it needs a passphrase"))]);
    for (answer, expect) in [("open-sesame", Works), ("wrong", Unreachable("the passphrase is wrong"))] {
        lab.here(&format!(
            "printf '#!/bin/sh\necho asked >>asked; echo {answer}\n' >askpass; chmod +x askpass; :>asked"
        ));
        let cases = [("root", root, expect), ("ops", ops, expect)];
        lab.check_with(PING, &cases, |run| run.env("SSH_ASKPASS", lab.path("askpass")));
        assert_eq!(lab.read("asked"), "asked\n");
    }
}

#[test]
fn ssh_agent_signs_and_is_forwarded_only_on_request() {
    let lab = with_keys();
    let _agent = SshAgent::start(&lab, "agent.sock");
    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - {command: ssh-add -l, register: listed, failed_when: false}
    - assert: {that: (listed.rc == 0) == (inventory_hostname == 'forwarded')}
";
    let cases = [
        ("alone", "ansible_private_key_file=''", Works),
        ("forwarded", "ansible_private_key_file='' ansible_ssh_common_args='-o ForwardAgent=yes'", Works),
        ("locked", "ansible_private_key_file=locked", Works),
        (
            "only-named",
            "ansible_private_key_file=stranger ansible_ssh_common_args='-o IdentitiesOnly=yes'",
            Unreachable("Permission denied"),
        ),
    ];
    lab.here("cp locked unlocked; ssh-keygen -q -p -P open-sesame -N '' -f unlocked");
    lab.here("SSH_AUTH_SOCK=agent.sock ssh-add -q stranger unlocked");
    lab.check_with(play, &cases, |run| run.env("SSH_AUTH_SOCK", lab.path("agent.sock")));
    lab.here("export SSH_AUTH_SOCK=agent.sock; ssh-add -qD; ssh-add -q rsa");
    lab.check_with(play, &cases[..1], |run| run.env("SSH_AUTH_SOCK", lab.path("agent.sock")));

    let _other = SshAgent::start(&lab, "other.sock");
    lab.here("SSH_AUTH_SOCK=other.sock ssh-add -q stranger");
    let play = "
- hosts: all
  gather_facts: false
  tasks:
    - {command: ssh-add -l, register: listed}
    - assert: {that: [listed.stdout_lines | length == 1, listed.stdout is search('ED25519')]}
";
    let [by_path, by_variable] = [&*lab.path("other.sock").to_string_lossy(), "$OTHER"]
        .map(|socket| format!("ansible_private_key_file='' ansible_ssh_common_args='-o ForwardAgent={socket}'"));
    lab.check_with(play, &[("path", &by_path, Works), ("variable", &by_variable, Works)], |run| {
        run.env("SSH_AUTH_SOCK", lab.path("agent.sock")).env("OTHER", lab.path("other.sock"))
    });
}

#[test]
fn a_key_that_ssh_agent_limits_to_some_hosts() {
    let lab = Lab::up(2);
    let _agent = SshAgent::start(&lab, "agent.sock");
    lab.here("SSH_AUTH_SOCK=agent.sock ssh-add -q -H known_hosts -h 10.77.0.11 key");
    // The key may reach h1, and go nowhere from there.
    let play = "[{hosts: all, gather_facts: false, tasks: [shell: ssh-add -l | grep 'no identities']}]";
    let by_agent = "ansible_private_key_file='' ansible_ssh_common_args='-o ForwardAgent=yes'";
    let cases = [("h1", by_agent, Works), ("h2", by_agent, Unreachable("Permission denied"))];
    lab.check_with(play, &cases, |run| run.env("SSH_AUTH_SOCK", lab.path("agent.sock")));
}

#[test]
fn a_server_that_asks_for_nothing() {
    let lab = with_keys();
    lab.on("h1", "useradd -m open; passwd -d open");
    lab.sshd("h1", "PermitEmptyPasswords yes");
    let with_key = |file| format!("ansible_user=open ansible_private_key_file='{file}'");
    let [none, refused, locked] = ["", "stranger", "locked"].map(with_key);
    lab.check(PING, &[("none", &none, Works), ("refused", &refused, Works), ("locked", &locked, Works)]);
}

#[test]
fn a_variable_in_the_name_of_an_identity_file() {
    let lab = Lab::up(1);
    lab.here("mkdir 'my 100%h'; mv key 'my 100%h/root.key'");
    lab.ssh_config("IdentityFile ${KEYS}/%r.key");
    let cases = [("h1", "ansible_private_key_file=''", Works)];
    lab.check_with(PING, &cases, |run| run.env("KEYS", lab.path("my 100%h")));
}

#[test]
fn user_certificates() {
    let lab = Lab::up(1);
    let _agent = SshAgent::start(&lab, "agent.sock");
    lab.here(
        "for key in ca beside named expired held split; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        ssh-keygen -q -t rsa -b 2048 -N '' -f rsa
        ssh-keygen -q -s ca -I test -n root beside named held split rsa
        ssh-keygen -q -s ca -I test -n root -V 20200101:20200102 expired
        mv named-cert.pub certificate
        export SSH_AUTH_SOCK=agent.sock; ssh-add -q held; ssh-add -qk split",
    );
    lab.put("h1", "ca.pub", "/etc/ssh/user_ca");
    lab.sshd("h1", "TrustedUserCAKeys /etc/ssh/user_ca");
    lab.check(
        PING,
        &[
            ("beside", "ansible_private_key_file=beside", Works),
            ("rsa", "ansible_private_key_file=rsa", Works),
            ("named", "ansible_private_key_file=named ansible_ssh_common_args='-o CertificateFile=certificate'", Works),
            ("expired", "ansible_private_key_file=expired", Unreachable("Permission denied")),
        ],
    );
    let in_agent = [
        ("held", "ansible_private_key_file=''", Works),
        // ssh-agent has the key, and the certificate is only a file.
        ("split", "ansible_private_key_file=split ansible_ssh_common_args='-o IdentitiesOnly=yes'", Works),
    ];
    lab.check_with(PING, &in_agent, |run| run.env("SSH_AUTH_SOCK", lab.path("agent.sock")));
}

#[test]
fn passwords_by_each_method() {
    let lab = Lab::up(4);
    lab.sshd("h2", "PasswordAuthentication no\nKbdInteractiveAuthentication yes");
    lab.sshd("h3", "PasswordAuthentication no");
    lab.sshd("h4", "AuthenticationMethods publickey,password");
    let no_key = "ansible_user=ops ansible_private_key_file=''";
    let (right, wrong) = (format!("{no_key} ansible_password=labpass"), format!("{no_key} ansible_password=guess"));
    lab.check(
        PING,
        &[
            ("right-h1", &right, Works),
            ("wrong-h1", &wrong, Unreachable("the password was not accepted")),
            ("none-h1", no_key, Unreachable("there is no key or password to try")),
            ("right-h2", &right, Works),
            ("wrong-h2", &wrong, Unreachable("the password was not accepted")),
            ("off-h3", &right, Unreachable("password logins are turned off")),
            ("both-h4", "ansible_user=ops ansible_password=labpass", Works),
        ],
    );
}

#[test]
fn no_password_shows_in_the_output_or_on_the_host() {
    let play = r"
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - shell: cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ >>/srv/seen || true
";
    let lab = Lab::up(1);
    lab.on(
        "h1",
        r#"printf 'ops:secret-ops\nroot:secret-root\n' | chpasswd
        install -m 666 /dev/null /srv/seen
        for name in sudo su; do
            printf '#!/bin/sh\necho wrapped "$@" >>/srv/seen; env >>/srv/seen; exec /usr/bin/%s "$@"\n' $name >/usr/local/bin/$name
            chmod +x /usr/local/bin/$name
        done"#,
    );
    let login = "ansible_user=ops ansible_private_key_file='' ansible_password=secret-ops";
    let cases = [
        ("sudo", &*format!("{login} ansible_become_password=secret-ops"), Works),
        ("su", &*format!("{login} ansible_become_method=su ansible_become_password=secret-root"), Works),
        ("wrong", &*format!("{login} ansible_password=secret-wrong"), Unreachable("Permission denied")),
    ];
    let output = lab.check_with(play, &cases, |run| run.args(&["-vvvv"])).output;
    assert!(output.contains("connecting to") && !output.contains("secret-"), "{output}");
    let seen = lab.on("h1", "tr '\\0' ' ' </srv/seen; journalctl --no-pager");
    assert!(seen.contains("wrapped -H") && seen.contains("wrapped -c") && seen.contains("work-stdio"), "{seen}");
    assert!(!seen.contains("secret-"), "{seen}");
}

#[test]
fn the_next_batch_gets_its_agent_while_this_one_works() {
    let lab = Lab::up(3);
    let has_agent = "ls /root/.hostwright/hostwright-agent-*";
    let wait = "shell: 'until test -e /run/go; do sleep 0.1; done; false'";
    let hosts = [("h1", ""), ("h2", ""), ("h3", "")];
    let running = lab.play(&format!("[{{hosts: all, serial: 1, tasks: [{wait}]}}]"), hosts).start();
    lab.wait_until("h2", has_agent);
    lab.on("h1", "touch /run/go");
    let finished = running.finish().expect(2, &[]);
    assert!(!finished.output.contains("h2") && !lab.holds("h3", has_agent), "{}", finished.output);
}
