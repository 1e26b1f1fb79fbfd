//! Saved plans on real hosts: what only a rehearsal has seen, and whole playbooks that no refusal may stop.

use crate::harness::{Cluster, Lab, tests_path};
use crate::playbooks::baseline;

/// `h1` gets the plan of a preview, and `h2` that of a rehearsal.
#[track_caller]
fn assert_applied(lab: &Lab, playbook: &str, roles: &str) {
    lab.inventory([("h1", ""), ("h2", "")]);
    let command = |arguments: &[&str]| lab.command(arguments).env("ANSIBLE_ROLES_PATH", roles).finish();
    for (host, flags) in [("h1", &[][..]), ("h2", &["--rehearse"])] {
        let plan = ["plan", playbook, "-i", "hosts.ini", "--limit", host, "-o", "saved.plan"];
        println!("{}", command(&[&plan, flags].concat()).expect(0, &["to create"]).output);
        command(&["apply", "saved.plan"]).expect(0, &[&format!("changed: [{host}]")]);
    }
    command(&["plan", playbook, "-i", "hosts.ini"]).expect(0, &["changes on 2 hosts."]);
}

const REHEARSED: &str = "- hosts: all
  gather_facts: false
  tasks:
    - {user: {name: ops, password: new}}
    - {shell: 'echo {{ secret }} | sha256sum >/srv/hash', no_log: true}
    - shell: echo more >>/srv/hash; echo open >/srv/by-command
    - {tempfile: , register: scratch}
    - copy: {content: x, dest: '{{ scratch.path }}'}
    - file: {path: '{{ scratch.path }}', state: absent}
    - {command: cat /srv/which, register: which, changed_when: false}
    - {copy: {content: new, dest: /srv/guarded}, when: which.stdout is search('old')}
    - file: {path: '{{ which.stdout }}', state: absent}
";

#[test]
fn a_rehearsed_plan_holds_for_what_no_preview_reaches() {
    let lab = Lab::up(1);
    lab.write("play.yml", REHEARSED);
    lab.inventory([("h1", "secret=x ansible_user=ops ansible_become=true ansible_become_password=labpass")]);
    lab.on("h1", "mkdir /srv/old /srv/old-precious; echo /srv/old >/srv/which; echo old >/srv/guarded");
    let plan =
        || lab.command(&["plan", "--rehearse", "--diff", "-i", "hosts.ini", "play.yml", "-o", "saved.plan"]).finish();
    let apply = || lab.command(&["apply", "saved.plan"]).finish();
    let shown = plan().expect(0, &["- delete file /srv/old\n", "? it depends on a command's result", "+open"]);
    assert!(!shown.output.contains("+more"), "{}", shown.output);

    for (edit, cause, mend) in [
        ("echo hand >/srv/by-command", "/srv/by-command has changed", "rm /srv/by-command"),
        ("echo hand >/srv/guarded", "/srv/guarded has changed", "echo old >/srv/guarded"),
    ] {
        lab.on("h1", edit);
        apply().expect(2, &["h1 has moved", cause]);
        lab.on("h1", mend);
    }
    assert!(lab.holds("h1", "test ! -e /srv/hash"));
    lab.on("h1", "echo /srv/old-precious >/srv/which");
    apply().expect(2, &["the task would delete file /srv/old-precious", "changed=7"]);
    assert!(lab.holds("h1", "test -d /srv/old-precious"));

    lab.inventory([("h1", "")]);
    lab.write("play.yml", "[{hosts: all, gather_facts: false, tasks: [user: {name: ops, password: newer}, reboot: ]}]");
    let plan = lab.command(&["plan", "-i", "hosts.ini", "play.yml", "-o", "saved.plan"]).finish();
    plan.expect(0, &["! restart the host", "1 to restart"]);
    lab.on("h1", "echo ops:by-hand | chpasswd");
    apply().expect(2, &["h1 has moved", "password ops has changed"]);
}

#[test]
#[ignore = ".ci/slow plans"]
fn the_baseline_is_applied_as_planned() {
    assert_applied(&Lab::up(2), &baseline(), "");
}

#[test]
#[ignore = "needs ROLES: .ci/slow role-plans"]
fn public_roles_are_applied_as_planned() {
    let roles = std::env::var("ROLES").expect("ROLES must name a folder with geerlingguy's roles");
    let packages = ["nginx", "fail2ban", "unattended-upgrades", "git", "python3-pip", "redis-server"];
    let names = ["nginx", "security", "git", "pip", "redis"].map(|role| format!("ansible-role-{role}")).join(", ");
    let lab = Lab::up(2);
    lab.script("repo.sh", &[&["role-plans"], &packages[..]].concat());
    for host in ["h1", "h2"] {
        lab.on(host, "/share/samples/use apt role-plans");
    }
    let variables = "{security_ssh_permit_root_login: 'yes', nginx_remove_default_vhost: true}";
    lab.write("play.yml", &format!("[{{hosts: all, roles: [{names}], vars: {variables}}}]"));
    assert_applied(&lab, "play.yml", &roles);
}

#[test]
#[ignore = "builds a cluster: .ci/slow plans"]
fn a_cluster_is_built_as_planned() {
    let cluster = Cluster::bare(&["ubuntu", "rocky"]);
    cluster.group("h1", "h2");
    let (playbook, vars) = (tests_path("../examples/cluster/site.yml"), tests_path("lab/plays/cluster/vars.yml"));
    let plan =
        ["plan", &playbook, "-i", "hosts.ini", "-i", "groups.ini", "-e", &format!("@{vars}"), "-o", "saved.plan"];
    println!("{}", cluster.lab.command(&plan).finish().expect(0, &["on 2 of 2 hosts"]).output);
    cluster.lab.command(&["apply", "saved.plan"]).start().finish_slowly().expect(0, &[]);
    assert_eq!(cluster.kubectl("get nodes -o name"), "node/h1\nnode/h2");
    cluster.lab.command(&plan).finish().expect(0, &["No known changes on 2 hosts."]);
}
