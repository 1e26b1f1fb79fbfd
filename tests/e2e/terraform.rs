//! Inventories from state. OpenTofu wrote the samples, but for `openstack.tfstate`, which follows the providers' manuals.

use serde_json::{Value, json};

use crate::project::{Project, sample};

fn project(options: &str) -> Project {
    let project = Project::new(&[("infra/source.yml", &format!("plugin: hostwright.terraform\n{options}"))]);
    for name in ["terraform.tfstate", "show.json", "encrypted.tfstate", "openstack.tfstate"] {
        project.write_sample(&format!("infra/{name}"), &format!("terraform/{name}"));
    }
    project
}

fn listing(project: &Project, source: &str) -> Value {
    project.run(&format!("inventory -i {source} --list --output list.json")).expect(0, &[]);
    serde_json::from_str(&project.read("list.json")).unwrap()
}

#[test]
fn both_formats_give_the_same_hosts_groups_and_values() {
    for state in ["terraform.tfstate", "show.json"] {
        let project = project(&format!(
            r#"state_file: {state}
resources: {{terraform_data: {{name: input.name, address: 'input.nics[0].ip'}}}}
values:
  join: terraform_data.gateway.input.join
  gpu: module.pool["eu.north"].terraform_data.agent["gpu"].input.nics[0].ip
  agents: module.pool["eu.north"].terraform_data.agent[*].input.name
groups: {{first: terraform_index == 0}}"#
        ));
        let list = listing(&project, "infra/source.yml");
        assert_eq!(list["server"]["hosts"], json!((0..11).map(|n| format!("server-{n}")).collect::<Vec<_>>()));
        assert_eq!(list["first"]["hosts"], json!(["server-0"]));
        for group in ["pool", "pool_agent", "agent"] {
            assert_eq!(list[group]["hosts"], json!(["agent-cpu", "agent-gpu"]));
        }
        let vars = &list["_meta"]["hostvars"]["agent-gpu"];
        let names = ["ansible_host", "terraform_index", "api_address", "rke2_token", "join", "gpu", "agents"];
        let values = json!([
            "192.0.2.101",
            "gpu",
            "198.51.100.7",
            "canary-in-an-output",
            "canary-in-an-attribute",
            "192.0.2.101",
            ["agent-cpu", "agent-gpu"]
        ]);
        assert_eq!(json!(names.map(|name| &vars[name])), values);
        project.run("inventory -i infra/source.yml --list").expect(0, &["198.51.100.7"]).lacks("canary");
        project
            .run(&format!(
                "exec localhost -i infra/{state} -m debug -a 'msg=\"{{{{ note.text }}}} {{{{ rke2_token }}}}\"'"
            ))
            .expect(0, &["{{ 6 * 7 }} ********"]);
    }
}

#[test]
fn openstack_instances_get_their_floating_addresses_and_groups() {
    let project = project(
        "state_file: openstack.tfstate
address: fixed
values: {token: random_password.token.result, balancer: openstack_networking_floatingip_v2.api.address}
secret_values: {suffix: random_string.suffix.result}",
    );
    let addresses = |list: &Value| {
        let hosts = list["_meta"]["hostvars"].as_object().unwrap().iter();
        hosts
            .map(|(name, vars)| format!("{name}={}", vars["ansible_host"].as_str().unwrap()))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let list = listing(&project, "infra/openstack.tfstate");
    let others = "agent-0=192.0.2.20 agent-1=2001:db8::21 bastion=203.0.113.1";
    assert_eq!(addresses(&list), format!("{others} server-0=203.0.113.10 server-1=203.0.113.11 server-2=203.0.113.12"));
    for group in ["gpu", "storage", "meta_zone_a", "tag_spot"] {
        assert_eq!(list[group]["hosts"], json!(["agent-0"]));
    }
    assert_eq!(list["cluster"]["children"], json!(["server", "agent"]));
    assert_eq!(list["_meta"]["hostvars"]["server-1"]["ansible_user"], "ubuntu");
    assert_eq!(list["_meta"]["hostvars"]["bastion"]["motd"], json!({"__ansible_unsafe": "{{ 6 * 7 }}"}));

    let list = listing(&project, "infra/source.yml");
    assert_eq!(addresses(&list), format!("{others} server-0=192.0.2.10 server-1=192.0.2.11 server-2=192.0.2.12"));
    assert_eq!(list["_meta"]["hostvars"]["agent-0"]["token"], "canary-token");
    let state = project.read("infra/openstack.tfstate");
    project.write(
        "infra/openstack.tfstate",
        &state.replace(r#"{"groups":"#, r#"{"join_token": "canary-nested", "groups":"#),
    );
    let shown = project.run("inventory -i infra/source.yml --graph --vars");
    shown.expect(0, &["join_token"]);
    shown.expect(0, &["balancer = 203.0.113.5", "agent[1] (agent-1) is tainted"]).lacks("canary");

    project.write(
        "provider.yml",
        "plugin: cloud.terraform.terraform_provider\nproject_path: infra\nstate_file: openstack.tfstate",
    );
    assert_eq!(addresses(&listing(&project, "provider.yml")), "bastion=203.0.113.1");
}

#[test]
fn a_project_is_asked_for_its_state_but_not_by_check() {
    let project = project("binary_path: ./tofu");
    project.write("infra/tofu", "#!/bin/sh\necho \"$@\" >> calls\ncat openstack.tfstate\n");
    project.write("play.yml", "- hosts: server");
    project.run("check play.yml -i infra/source.yml").expect(0, &["0 errors"]);
    assert_eq!(listing(&project, "infra/source.yml")["jump"]["hosts"], json!(["bastion"]));
    assert_eq!(project.read("infra/calls"), "state pull -no-color\n");
    project.write("infra/tofu", "#!/bin/sh\necho Backend initialization required >&2; exit 1\n");
    project
        .run("inventory -i infra/source.yml --list")
        .expect(4, &["state pull` failed: Backend initialization required"]);
}

#[test]
fn each_fault_of_a_state_is_named_and_no_secret_is_shown() {
    let project = project("state_file: ../bad\nskip_without_address: true");
    let (state, shown, cloud) =
        (sample("terraform/terraform.tfstate"), sample("terraform/show.json"), sample("terraform/openstack.tfstate"));
    for (text, cause) in [
        (state.replace("\"version\":4", "\"version\":5"), "the state has version 5, and only version 4 is supported"),
        (shown.replace("\"format_version\":\"1", "\"format_version\":\"2"), "`show -json` has format 2.0"),
        (shown.replacen("\"values\"", "\"planned_values\"", 1), "this is a plan"),
        (
            r#"{"version":4,"terraform_version":"1.11.5","serial":0,"lineage":"","outputs":{},"resources":[]}"#.into(),
            "or there is none",
        ),
        (r#"{"format_version":"1.0"}"#.into(), "or there is none"),
        (format!("Refreshing...\n{shown}"), "invalid JSON"),
        (shown[..shown.len() / 2].to_owned(), "invalid JSON"),
        (sample("terraform/encrypted.tfstate"), "OpenTofu has encrypted this state"),
        (cloud.replace("server-2", "server-1"), "server[1] and openstack_compute_instance_v2.server[2] are both named"),
        (cloud.replace("192.0.2.20", "-oProxyCommand=x"), "agent[0] has an address that is neither"),
        (
            cloud.replace("192.0.2.20", ""),
            "there is no address yet for openstack_compute_instance_v2.agent[0] (agent-0)",
        ),
    ] {
        project.write("bad", &text);
        project.run("inventory -i bad --list").expect(4, &["bad: ", cause]).lacks("canary");
    }
    project
        .run("inventory -i infra/source.yml --graph")
        .expect(0, &["no address yet", "|--agent-1"])
        .lacks("|--agent-0");

    for (option, cause) in [
        ("values: {x: random_password.token.reslt}", "did you mean 'result'?"),
        ("values: {x: openstack_compute_instance_v2.server.id}", "one with `count` needs [0] or [*]"),
        ("adress: fixed", "did you mean 'address'?"),
    ] {
        project.write(
            "source.yml",
            &format!("plugin: hostwright.terraform\nstate_file: infra/openstack.tfstate\n{option}"),
        );
        project.run("inventory -i source.yml --list").expect(4, &["source.yml:3", cause]).lacks("canary");
    }
}
