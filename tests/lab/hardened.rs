//! A host after the CIS and STIG rules: noexec mounts, a tight umask, lock-outs and fapolicyd.

use std::path::Path;

use crate::escalation::{WORK, with_users};
use crate::harness::Expect::{Failed, Unreachable, Works};
use crate::harness::{Lab, OPS, PING};
use crate::kinds::assert_converges_and_heals;

const BARE: &str = "ansible_become_user=bare ansible_async_dir=/srv/open/jobs";

/// Runs what has to be stored on the host first: scripts, and modules in Python and in the shell.
const STORED: &str = r#"
- hosts: all
  gather_facts: false
  tasks:
    - {script: with-line.sh 'a b', register: first}
    - {script: without-line.sh, register: second}
    - {in_python: , register: third}
    - {in_shell: , register: fourth}
    - assert:
        that:
          - first.stdout_lines == ['bash a b']
          - "[second.stdout_lines[0], third.user, fourth.user] | unique == [ansible_become_user | default('ops')]"
"#;

fn check_stored(lab: &Lab, cases: &[(&str, &str)]) {
    lab.here("mkdir -p library");
    lab.write("with-line.sh", "#!/bin/bash\necho \"${BASH##*/} $1\"\n");
    lab.write("without-line.sh", "id -un\n");
    lab.write(
        "library/in_python.py",
        "#!/usr/bin/python\nimport getpass\nfrom ansible.module_utils.basic import AnsibleModule\n\
         AnsibleModule({}).exit_json(user=getpass.getuser())\n",
    );
    lab.write("library/in_shell.sh", "#!/bin/sh\n# WANT_JSON\necho \"{\\\"user\\\": \\\"$(id -un)\\\"}\"\n");
    let python = std::env::var("TEST_PYTHON").expect("run.sh sets TEST_PYTHON");
    let cases = Vec::from_iter(cases.iter().map(|(name, variables)| (*name, *variables, Works)));
    lab.check_with(STORED, &cases, |run| run.env("HOSTWRIGHT_PYTHON", python));
}

#[test]
fn converges_and_heals_with_no_setting() {
    assert_converges_and_heals(&Lab::of_kinds(&["hardened"]), &["h1"]);
}

#[test]
fn every_user_works_without_a_folder_that_allows_programs() {
    let lab = with_users(&["hardened", "hardened"]);
    lab.on("h2", "echo 'Defaults requiretty' >/etc/sudoers.d/policy; echo app:app-pass | chpasswd");
    let (app, bare) = (format!("{OPS} ansible_become_user=app"), format!("{OPS} {BARE}"));
    let su = "ansible_user=ops ansible_become_method=su ansible_become_user=app ansible_become_password=app-pass";
    lab.check(
        WORK,
        &[
            ("root", OPS, Works),
            ("app", &app, Works),
            ("bare", &bare, Works),
            ("login", &format!("{app} ansible_become_flags=-i"), Works),
            ("terminal-h2", &bare, Works),
            ("su-h2", su, Works),
        ],
    );
    check_stored(&lab, &[("ops", OPS), ("bare", &format!("{bare} ansible_become=true"))]);
    lab.wait_until("h1", "! pgrep -f 'hostwright-agen[t]|work-stdi[o]'");
}

#[test]
fn what_cannot_run_anywhere_says_so_and_remote_tmp_helps() {
    let lab = with_users(&["hardened", "hardened"]);
    // This sudo puts a pipe in the place of the agent's file.
    lab.on("h1", "echo 'Defaults log_output' >/etc/sudoers.d/policy");
    lab.here("cp /bin/true compiled");
    let play = "[{hosts: all, gather_facts: false, become: true, tasks: [script: compiled]}]";
    let bare = format!("{OPS} {BARE}");
    let no_worker = Failed("cannot become bare: no folder can hold the agent; set ansible_remote_tmp");
    let no_program = Failed("which is mounted noexec, and this user has no better folder; set ansible_remote_tmp");
    lab.check(play, &[("h1", &bare, no_worker), ("h2", &bare, no_program)]).expect(2, &["/var/tmp/.hostwright-"]);
    let helped = format!("{bare} ansible_remote_tmp=/srv/open");
    lab.check(play, &[("h1", &helped, Works), ("h2", &helped, Works)]);
}

#[test]
fn a_wrong_password_counts_once_towards_a_lock_out() {
    let lab = Lab::of_kinds(&["hardened"]);
    let play = "[{hosts: all, gather_facts: false, become: true, tasks: [ping: ]}]";
    lab.check(play, &[("h1", "ansible_user=ops", Failed("a password is required"))]);
    lab.check(play, &[("h1", "ansible_user=ops ansible_become_password=guess", Failed("was not accepted"))]);
    lab.wait_until("h1", "! pgrep -x sudo");
    assert_eq!(lab.on("h1", "faillock --user ops | grep -c sudo"), "1");
}

/// Installs the controller's agent as the package does, after this `sed` script, and waits until fapolicyd knows it.
fn install_package(lab: &Lab, edit: &str) {
    let folder = std::env::var_os("HOSTWRIGHT_AGENT_DIR");
    let folder = folder.as_ref().map_or(Path::new(env!("CARGO_BIN_EXE_hostwright")).parent().unwrap(), Path::new);
    lab.put_program("h1", &folder.join("hostwright-agent"), "/srv/tree/usr/bin/hostwright-agent");
    lab.on(
        "h1",
        &format!(
            r"cd /srv/tree; mkdir -p DEBIAN; LC_ALL=C sed -i '{edit}' usr/bin/*
            printf '%s\n' 'Package: hostwright-agent' 'Version: 1' 'Architecture: all' >DEBIAN/control
            dpkg-deb -Znone --build . /srv/agent.deb; dpkg -i /srv/agent.deb; fapolicyd-cli --update"
        ),
    );
    lab.wait_until("h1", "su ops -c '/usr/bin/hostwright-agent --version'");
}

#[test]
#[ignore = "slow: .ci/slow kinds"]
fn under_fapolicyd_the_packaged_agent_runs() {
    let lab = with_users(&["hardened"]);
    // It leaves a copy that may no longer run.
    let own_folder = format!("{OPS} ansible_remote_tmp=/srv/open");
    lab.check(PING, &[("h1", &own_folder, Works)]);
    lab.on("h1", "cp /bin/true /srv/untrusted; systemctl enable --now fapolicyd");
    lab.wait_until("h1", "! su ops -c /srv/untrusted");
    let denied = Unreachable("/srv/open/.hostwright-1000: a policy such as fapolicyd denies programs there");
    lab.check(PING, &[("h1", &own_folder, denied)]).expect(4, &["install the package hostwright-agent"]);

    // As another release does, it knows other words and has another size.
    install_package(&lab, "s/Run.before_2_22/Run.before_9_99/; $a more");
    lab.check(PING, &[("h1", OPS, Works)]).expect(0, &["runs its package's, which is another build"]);
    lab.enroller(&["--no-listen"]).finish().expect(2, &["enrolling would install the host's packaged agent"]);

    install_package(&lab, "");
    let bare = format!("{OPS} {BARE}");
    lab.check(WORK, &[("root", OPS, Works), ("bare", &bare, Works)]);
    check_stored(&lab, &[("ops", OPS), ("bare", &format!("{bare} ansible_become=true"))]);
    assert_converges_and_heals(&lab, &["h1"]);

    // A controller that would upload another file, which is itself.
    lab.here(&format!("mkdir other; ln -s '{}' other/hostwright-agent", env!("CARGO_BIN_EXE_hostwright")));
    lab.check_with(PING, &[("h1", OPS, Works)], |run| run.env("HOSTWRIGHT_AGENT_DIR", lab.path("other")));
}
