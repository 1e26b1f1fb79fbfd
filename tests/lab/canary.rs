//! No secret shows in any output, report, log or metric, or in an argument list that hostwright composes.

use crate::harness::{Lab, lab_folder, tests_path};

const PLAY: &str = r#"
- hosts: all
  become: true
  vars_prompt: [{name: typed, prompt: Word}]
  vars_files: [vaulted.yml]
  vars:
    from_sops: "{{ lookup('community.sops.sops', 'app.sops.txt') | trim }}"
    all: "{{ vaulted }} {{ from_sops }} {{ typed }}"
  tasks:
    - {name: "Write {{ vaulted }}", copy: {content: "{{ all }}", dest: /srv/whole, mode: "0600"}}
    - {lineinfile: {path: /srv/lines, line: "{{ item }}", create: true}, loop: "{{ all.split() }}"}
    - user: {name: app, password: "{{ vaulted }}"}
    - debconf: {name: app, question: app/word, vtype: password, value: "{{ typed }}"}
    - {command: {cmd: cat, stdin: "{{ all }}"}, register: said}
    - debug: {var: said}
    - {uri: {url: "http://ctl:8880/none", url_username: me, url_password: "{{ typed }}"}, ignore_errors: true}
    - {fail: {msg: "{{ all }}"}, ignore_errors: true}
    - {debug: {msg: "{{ {}[vaulted] }}"}, ignore_errors: true}
"#;

#[test]
fn no_secret_gets_out() {
    let lab = Lab::up(1);
    let sops = tests_path("sources/sops");
    lab.here(&format!("cp {sops}/encrypted/app.txt app.sops.txt; cp {sops}/keys/first.txt {sops}/plain/app.txt ."));
    let from_sops = lab.read("app.txt");
    let secrets = ["vaulted-canary", "typed-canary", "labpass", from_sops.lines().next().unwrap()];
    lab.write("vaulted.yml", "vaulted: vaulted-canary");
    lab.write("password", "open-sesame");
    lab.command(&["vault", "encrypt", "vaulted.yml", "--vault-password-file", "password"]).finish().expect(0, &[]);
    lab.enroll(&["--no-listen", "--heal-every", "1d"]);
    lab.inventory([("h1", "ansible_user=ops ansible_port=2222")]);
    lab.write("play.yml", PLAY);

    // A second sshd, so that strace follows both sides.
    let reports = ["json", "junit", "plan", "markdown", "trace"].map(|kind| format!("--report {kind}=out.{kind}"));
    let script = format!(
        "{hosts} exec h1 /usr/sbin/sshd -p 2222 -o PidFile=/run/second.pid </dev/null
         script -qec '{program} run play.yml -i hosts.ini -K --vault-password-file password -vvvvvv --diff --live \
             --pin base {reports}' -E never /dev/null <typed
         status=$?; {hosts} exec h1 pkill -F /run/second.pid; exit $status",
        hosts = tests_path("lab/hosts.sh"),
        program = env!("CARGO_BIN_EXE_hostwright"),
        reports = reports.join(" ")
    );
    lab.write("typed", "labpass\ntyped-canary\n");
    let run = lab.program("strace").args(&["-fqq", "-s9999", "-etrace=execve", "-oout.programs"]);
    let run = run.args(&["sh", "-c", &script]).env("LAB", lab_folder()).env("ANSIBLE_LOG_PATH", "out.log");
    let printed = run.env("SOPS_AGE_KEY_FILE", "first.txt").finish().expect(0, &["pinned: [h1]", "********"]).output;
    assert!(lab.read("out.programs").contains("useradd"));
    let written = lab.on("h1", "cat /srv/whole");
    assert!(secrets.iter().filter(|secret| written.contains(**secret)).count() == 3, "{written}");

    // Showing them on the screen does not unmask them on the host.
    lab.here("echo labpass >become");
    lab.inventory([("h1", "ansible_user=ops")]);
    let shown = "-i hosts.ini play.yml --pin base --show-secrets --vault-password-file password -e typed=typed";
    let again = lab.controller(&Vec::from_iter(shown.split(' '))).args(&["--become-password-file", "become"]);
    let heal = "rm /srv/whole /srv/lines; hostwright-agent heal now; test -s /srv/whole;";
    lab.on("h1", heal);
    again.env("SOPS_AGE_KEY_FILE", "first.txt").finish().expect(0, &["pinned: [h1]", "vaulted-canary"]);

    let on_host = lab.on(
        "h1",
        "rm /srv/whole /srv/lines; hostwright-agent heal now; test -s /srv/whole
         rm /srv/lines; mkdir /srv/lines; hostwright-agent heal now || :; hostwright-agent status --json || :
         cat /var/lib/hostwright/heal.log /var/lib/node_exporter/textfile_collector/*; journalctl --no-pager",
    );
    for (place, text) in [("the output", printed), ("a file", lab.here("cat out.*")), ("the host", on_host)] {
        let shown = Vec::from_iter(text.lines().filter(|line| secrets.iter().any(|secret| line.contains(secret))));
        assert!(shown.is_empty(), "{place} has {shown:#?}");
    }
}
