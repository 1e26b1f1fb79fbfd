//! Whole runs.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::project::{PROGRAM, Project, eventually};

#[test]
fn the_quickstart_converges() {
    let project = Project::new(&[("ansible.cfg", "")]);
    let playbook = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/quickstart/site.yml");
    let run = |options: &str| project.run(&format!("run '{playbook}' {options}"));
    run("").expect(0, &["ok=6    changed=4 "]).lacks("WARNING");
    run("").expect(0, &["ok=5    changed=0 "]);
    run("-e title=Other --check --diff").expect(0, &["+<title>Other: about</title>"]);
    run("").expect(0, &["ok=5    changed=0 "]);
    assert_eq!(
        project.read(&format!("hostwright-quickstart-{}/pages.txt", nix::unistd::getuid())),
        "about.html\nstatus.html\n"
    );
    project.run(&format!("check '{playbook}'")).expect(0, &["0 errors, 0 warnings"]);
}

#[test]
fn hosts_run_side_by_side() {
    let meet = "touch {{ inventory_hostname }}; until [ -e a ] && [ -e b ]; do sleep 0.02; done";
    let play = format!("- hosts: web\n  gather_facts: false\n  tasks:\n  - {{shell: '{meet}', timeout: 60}}\n");
    Project::new(&[("play.yml", &play)]).run("run play.yml").expect(0, &[]);
}

#[test]
fn on_ctrl_c_the_controller_exits_and_the_agent_finishes_its_task() {
    let project = Project::with_tasks(
        "  - shell: echo $PPID > draft; mv draft agent; until [ -e go ]; do sleep 0.02; done; touch finished
  - command: touch next",
    );
    let mut run = project
        .command(PROGRAM, "run play.yml")
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| project.path("agent").exists());
    killpg(Pid::from_raw(run.id().try_into().unwrap()), Signal::SIGINT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(99));

    let agent = format!("/proc/{}/cmdline", project.read("agent").trim());
    let is_running = || std::fs::read(&agent).is_ok_and(|line| line.starts_with(b"hostwright-agent"));
    assert!(is_running());
    project.write("go", "");
    eventually(|| !is_running());
    assert!(project.path("finished").exists() && !project.path("next").exists());
}

#[test]
fn a_signal_sets_the_status_even_when_it_makes_the_run_fail() {
    for (signal, status) in [("INT", 99), ("TERM", 143)] {
        // An inventory script is the run's child, so a signal to the group ends both.
        let script = format!("#!/bin/sh\nkill -{signal} 0");
        let project = Project::new(&[("hosts.sh", &script)]);
        for _ in 0..20 {
            let ran = project.command(PROGRAM, "inventory -i hosts.sh --list").process_group(0).output().unwrap();
            assert_eq!(ran.status.code(), Some(status));
        }
    }
}

#[test]
fn step_asks_before_each_task() {
    let project = Project::with_tasks(
        &["one", "two", "three", "four"].map(|name| format!("  - command: touch {name}\n")).concat(),
    );
    project.shell("printf 'y\\nn\\nc\\n' | $H run play.yml --step").expect(0, &["ok=3 "]);
    assert!(!project.path("two").exists());
}

#[test]
fn files_as_windows_saves_them_give_the_same_result() {
    let files = [
        ("ansible.cfg", "[defaults]\ninventory = hosts.ini\nvault_password_file = password\n"),
        ("password", "secret\n"),
        ("hosts.ini", "[web]\na colour=red\n[web:vars]\nansible_connection=local\n"),
        ("group_vars/web.yml", "text: |\n  one\n  two\nsize: 3\n"),
        (
            "play.yml",
            "- hosts: web\n  gather_facts: false\n  tasks:\n  - shell: |\n      echo {{ colour }} {{ size + 1 }}\n      echo {{ text | length }}\n    register: said\n  - debug: var=said.stdout\n",
        ),
    ];
    let untidy: Vec<(&str, String)> = files
        .iter()
        .map(|(name, text)| (*name, format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"))))
        .collect();
    let untidy = Project::new(&untidy.iter().map(|(name, text)| (*name, text.as_str())).collect::<Vec<_>>());
    assert_eq!(
        untidy.run("run play.yml").expect(0, &[r#""red 4\n8""#]).text,
        Project::new(&files).run("run play.yml").text
    );
}

#[test]
fn the_manual_shows_the_cluster_example_and_it_has_no_fault() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    let read = |path: &str| std::fs::read_to_string(format!("{root}/{path}")).unwrap();
    for file in ["site.yml", "hosts.yml"] {
        let shown = format!("```yaml\n{}```", read(&format!("examples/cluster/{file}")));
        assert!(read("docs/nodes.md").contains(&shown), "docs/nodes.md does not show {file} as it is");
    }
    let check = format!("check '{root}/examples/cluster/site.yml' -i '{root}/examples/cluster/hosts.yml'");
    Project::new(&[("ansible.cfg", "")]).run(&check).expect(0, &["0 errors, 0 warnings"]);
}

#[test]
fn secrets_deep_in_a_node_modules_arguments_are_masked() {
    // The unknown argument keeps each from reaching the host.
    let project = Project::with_tasks(
        "  - hostwright.node.containerd:
      stop: here
      mirror: https://robot:secret-1@mirror.example.org/a@b
      registries: {a.example.org: {username: robot, password: secret-2, mirrors: ['https://secret-3@b.example.org']}}
      settings: {cri: {registry: {headers: {Authorization: [secret-4]}}}}
    ignore_errors: true
  - hostwright.node.kubeadm_init:
      stop: here
      configuration: [{bootstrapTokens: [{token: secret-5}], certificateKey: secret-6}]
      labels: {auth: shown}
    ignore_errors: true
  - debug: {msg: \"robot shown {% for n in range(1, 7) %}secret-{{ n }} {% endfor %}\"}",
    );
    project.run("run play.yml").expect(0, &["robot shown ******** ", "ignored=2"]).lacks("secret-");
}

/// The entry has the form in which ansible-core 2.19 writes a cacheable `set_fact`.
#[test]
fn the_newest_cached_facts_are_read_without_ansibles_wrappers() {
    let tagged = |kind: &str, value| {
        let tags = serde_json::json!([{"path": "/p.yml", "line_num": 6, "__ansible_type": "Origin"}]);
        serde_json::json!({"value": value, "tags": tags, "__ansible_type": format!("_AnsibleTagged{kind}")})
    };
    let date = serde_json::json!({"iso8601": "2020-01-02", "__ansible_type": "AnsibleSerializableDate"});
    let list = serde_json::json!([tagged("Int", 1.into()), tagged("Date", date), {"value": "plain"}]);
    let facts = serde_json::json!({"word": tagged("Str", "new".into()), "all": tagged("List", list)});
    let project = Project::with_tasks("  - debug: {msg: '{{ word }} {{ all }}'}");
    project.write("cache/a", r#"{"word": "old"}"#);
    project.write("cache/s1_a", &serde_json::json!({"__payload__": facts.to_string()}).to_string());
    project
        .shell("touch -d '1 hour ago' cache/a; ANSIBLE_CACHE_PLUGIN=jsonfile ANSIBLE_CACHE_PLUGIN_CONNECTION=cache $H run play.yml")
        .expect(0, &["new [1, '2020-01-02', {'value': 'plain'}]"]);
}

#[test]
fn the_lists_of_hosts_are_the_same_whichever_batch_reads_them_first() {
    let play = r#"
- hosts: all:!late
  gather_facts: false
  serial: [1, 1, 2]
  tasks:
    - {group_by: {key: early}, when: inventory_hostname == 'a'}
    - add_host: {name: "new_{{ inventory_hostname }}", groups: "{{ 'late' if inventory_hostname == 'b' else 'early' }}"}
    - {fail: , when: inventory_hostname == 'c'}
    - debug: {msg: "={{ [ansible_play_hosts_all, ansible_play_hosts, play_hosts] | map('join', ' ') | join('/') }}="}
      when: inventory_hostname in readers
"#;
    let project = Project::new(&[("play.yml", play), ("hosts.ini", "a\nb\nc\nd\ne\n[late]\n")]);
    let seen = [
        "=a b c d e new_a/a b c d e new_a/a=",
        "=new_a b c d e a new_b/new_a b c d e a new_b/b=",
        "=new_a b c d e a new_c/new_a b d e a new_c/d=",
        "=new_a new_c b c d e a new_e/new_a new_c b d e a new_e/e=",
    ];
    for (first, readers) in ["abde", "bde", "de", "e"].into_iter().enumerate() {
        let ran = project.run(&format!("run play.yml -e readers={readers}"));
        ran.expect(2, &seen[first..]);
    }
}
