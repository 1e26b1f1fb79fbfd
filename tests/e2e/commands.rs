//! `exec`, `inventory`, `doc`, the listings and completions.

use serde_json::{Value, json};

use crate::project::Project;

#[test]
fn exec_runs_one_module() {
    let project = Project::new(&[]);
    project.run("exec a -a 'echo {{ inventory_hostname }}'").expect(0, &["a | CHANGED | rc=0 >>\na\n"]);
    project
        .run("exec web -o -m ping -a '{\"data\": \"x\"}'")
        .expect(0, &["b | SUCCESS => {\"changed\": false, \"ping\": \"x\"}"]);
    project.run("exec a -m shell -a 'exit 3'").expect(2, &["a | FAILED | rc=3 >>"]);
    project.run("exec a -m pnig").expect(5, &["did you mean 'ping'?"]);
    project.run("exec 'web:!a' --list-hosts").expect(0, &["  hosts (1):\n    b\n"]);
}

#[test]
fn inventory_lists_draws_and_explains() {
    let project = Project::new(&[
        ("hosts.ini", "z\n[web]\nb port=1\n[site:children]\nweb\n[site:vars]\nport=2\n"),
        ("group_vars/all.yml", "raw: !unsafe '{{ a }}'\nport: 3"),
        ("host_vars/b.yml", "\nport: '{{ 2 + 2 }}'"),
    ]);
    let raw = json!({"__ansible_unsafe": "{{ a }}"});
    assert_eq!(
        serde_json::from_str::<Value>(&project.run("inventory --list").text).unwrap(),
        json!({
            "_meta": {
                "hostvars": {"b": {"port": "{{ 2 + 2 }}", "raw": raw}, "z": {"port": 3, "raw": raw}},
                "profile": "inventory_legacy",
            },
            "all": {"children": ["ungrouped", "site"]},
            "site": {"children": ["web"]},
            "ungrouped": {"hosts": ["z"]},
            "web": {"hosts": ["b"]},
        })
    );
    assert_eq!(
        project.run("inventory --graph").text,
        "@all:\n  |--@ungrouped:\n  |  |--z\n  |--@site:\n  |  |--@web:\n  |  |  |--b\n"
    );
    assert_eq!(
        project.run("inventory --explain b port").text,
        "port = 4
  overridden: 2  (group site, hosts.ini:7)
  overridden: 3  (group all, group_vars/all.yml:2)
  overridden: 1  (host b, hosts.ini:3)
  wins:       '{{ 2 + 2 }}'  (host b, host_vars/b.yml:2)
"
    );
    project.run("inventory --explain b prot").expect(1, &["did you mean 'port'?"]);
    project.shell("$H inventory --list > /dev/full").expect(1, &["cannot write the output"]);
    project.run("inventory --host nobody").expect(5, &["there is no host 'nobody'"]);

    project.run("inventory --list --export --yaml --output copy/hosts.yml").expect(1, &["cannot write"]);
    project.run("inventory --list --export --yaml --output hosts.yml").expect(0, &[]);
    assert_eq!(project.run("inventory -i hosts.yml --graph").text, project.run("inventory --graph").text);
}

#[test]
fn a_tangle_of_groups_is_listed_but_not_drawn() {
    let level = |n: usize| ["a", "b"].map(|side| format!("[{side}{n}:children]\na{0}\nb{0}\n", n + 1)).concat();
    let project = Project::new(&[("hosts.ini", &((0..40).map(level).collect::<String>() + "[a40]\nh\n[b40]"))]);
    project.run("inventory --list").expect(0, &["\"h\""]);
    project.run("inventory --graph").expect(4, &["the graph has over 500000 lines"]);
}

#[test]
fn listings_run_nothing() {
    let project = Project::new(&[
        (
            "play.yml",
            "- hosts: web\n  tags: p\n  roles: [r]\n  tasks:\n  - {command: touch ran, tags: [never, t]}\n  - fail:",
        ),
        ("roles/r/tasks/main.yml", "- {name: First, ping: , tags: f}"),
    ]);
    assert_eq!(
        project.run("run play.yml --list-hosts --list-tasks --limit b").text,
        "\nplaybook: play.yml\n\n  play #1 (web): web\tTAGS: [p]\n    pattern: ['web']\n    hosts (1):\n      b\n    tasks:\n      \
         r : First\tTAGS: [f, p]\n      fail\tTAGS: [p]\n"
    );
    project.run("run play.yml --list-tags").expect(0, &["TASK TAGS: [f, never, p, t]"]);
    assert_eq!(project.run("run play.yml --syntax-check").expect(0, &[]).text, "\nplaybook: play.yml\n");
    project.shell("ln -s $H ansible-playbook && ./ansible-playbook play.yml --list-tags").expect(0, &["TASK TAGS"]);
    assert!(!project.path("ran").exists());
}

#[test]
fn doc_describes_modules() {
    let project = Project::new(&[]);
    project.run("doc -l").expect(0, &["\nlineinfile ", "\nhostwright.node.disk "]).lacks("\ndisk ");
    project
        .run("doc ansible.builtin.copy")
        .expect(0, &["  dest (path; required)", "At most one of: src, content.", "Returns:"]);
    project.run("doc --plugins").expect(0, &["regex_replace", "first_found"]);
    let schema: Value = serde_json::from_str(&project.run("doc --schema").text).unwrap();
    let state = &schema["definitions"]["ansible.builtin.file"]["properties"]["state"];
    assert!(state["anyOf"][0]["enum"].as_array().unwrap().contains(&json!("touch")), "{state}");
    project.run("completions bash").expect(0, &["--start-at-task"]);
}
