//! Saved plans of whole playbooks are applied to fresh hosts. No host may be refused or stopped.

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
