//! Whole playbooks are undone on a fresh host, which is then compared with a twin that was left alone.

use super::snapshot::{Snapshot, undo};
use crate::harness::{Lab, Run};
use crate::playbooks::baseline;

/// With those that every snapshot has, this is all that is on the host's disk and that a run could write to.
const FOLDERS: [&str; 4] = ["/usr", "/var", "/root", "/boot"];
const HISTORY: &str = "/var/lib/hostwright";
/// What differs between any two hosts, or after any login.
const OF_ANY_HOST: [&str; 10] = [
    "/etc/ssh/lab_host_key",
    "/var/cache/ldconfig/aux-cache",
    "hostname:",
    "mount: / ",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/machine-id",
    "/var/log/journal",
    "/var/tmp/systemd-private-",
    "/var/lib/systemd/random-seed",
];

/// Each line in which the twins differ must begin with one of `expected`, and each of those must be needed.
fn assert_differences(lab: &Lab, run: Run, staying: &[&str], expected: &[&str]) {
    run.args(&["--history"]).finish().expect(0, &[]);
    let said = undo(lab, &[]).expect(0, staying).output;
    println!("{said}");
    assert!(!said.contains("not quite as it was"));
    let [undone, twin] = ["h1", "h2"].map(|host| Snapshot::with(lab, host, &FOLDERS));
    let mut differences = twin.differences(&undone);
    let is_among = |line: &str, starts: &[&str]| starts.iter().any(|start| line[2..].starts_with(start));
    differences.retain(|line| !is_among(line, &OF_ANY_HOST));
    let unexpected = Vec::from_iter(differences.iter().filter(|line| !is_among(line, expected)).map(String::as_str));
    assert!(unexpected.is_empty(), "the twins differ:\n{}", unexpected.join("\n"));
    for start in expected {
        assert!(differences.iter().any(|line| is_among(line, &[start])), "the twins no longer differ in {start}");
    }
}

fn twins(set_up: &str) -> Lab {
    let lab = Lab::up(2);
    for host in ["h1", "h2"] {
        lab.on(host, &format!("systemctl is-system-running --wait || true; {set_up}"));
    }
    lab
}

#[test]
#[ignore = "slow: .ci/slow undo"]
fn the_baseline_leaves_only_what_its_command_made() {
    let lab = twins("");
    let staying = ["'Make the node's identity once' did cannot be reversed", "/etc/node/pki, which holds"];
    assert_differences(
        &lab,
        lab.play_file(&baseline(), [("h1", "")]),
        &staying,
        &[HISTORY, "/etc/node:", "/etc/node/pki"],
    );
}

#[test]
#[ignore = "needs ROLES: .ci/slow role-undo"]
fn a_public_role_leaves_only_what_a_purge_does() {
    let roles = std::env::var("ROLES").expect("ROLES must name a folder with geerlingguy's ansible-role-nginx");
    let lab = twins("");
    lab.script("repo.sh", &["role-nginx", "nginx"]);
    for host in ["h1", "h2"] {
        lab.on(host, "/share/samples/use apt role-nginx");
    }
    let play = "[{hosts: all, roles: [ansible-role-nginx], post_tasks: [{wait_for: {port: 8080, timeout: 5}}], vars: \
        {nginx_remove_default_vhost: true, nginx_listen_ipv6: false, nginx_vhosts: [{server_name: lab, listen: '8080'}]}}]";
    let expected = [
        HISTORY,
        "/var/cache/apt/",
        "/var/cache/debconf/",
        "/var/lib/dpkg/status-old",
        "/var/log/apt/",
        "/var/log/dpkg.log",
        // The package's script makes a page there, and its purge leaves that.
        "/var/www",
    ];
    assert_differences(&lab, lab.play(play, [("h1", "")]).env("ANSIBLE_ROLES_PATH", roles), &[], &expected);
}
