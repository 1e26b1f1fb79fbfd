//! `history`, `undo` and `--undo-on-failure`, on a host that is not enrolled.

use futures_util::stream::{self, StreamExt};
use hostwright_proto::{Outcome, Run, Welcome, reply};
use serde_json::{Value, json};

use crate::mock_agent::{self, Replies};
use crate::project::Project;

const WRITE: &str = "    - {name: Configure, copy: {dest: conf, content: \"port={{ port }}\\n\"}}";

/// The operations on `a`, the newest first.
fn operations(project: &Project, flags: &str) -> Vec<Value> {
    project.shell(&format!("$H history a --json {flags} >history.json")).expect(0, &[]);
    serde_json::from_str::<Value>(&project.read("history.json")).unwrap()["operations"].as_array().unwrap().clone()
}

fn id(operation: &Value) -> &str {
    &operation["id"].as_str().unwrap()[..8]
}

fn tasks(operation: &Value) -> Vec<&str> {
    operation["hosts"]["a"]["steps"].as_array().unwrap().iter().map(|step| step["task"].as_str().unwrap()).collect()
}

#[test]
fn only_runs_that_ask_and_change_something_are_recorded() {
    let project = Project::with_tasks(&format!(
        "{WRITE}\n    - {{name: Ask, command: 'true', changed_when: false}}
    - {{name: Judged, command: 'echo {{{{ port }}}}', register: said, changed_when: said.stdout == '3'}}"
    ));
    project.run("run play.yml -e port=1").expect(0, &["changed=1"]);
    project.run("run play.yml -e port=1 --history").expect(0, &["changed=0"]);
    project.run("run play.yml -e port=2 --history --undo-on-failure --check").expect(0, &["changed=1"]);
    project.run("run play.yml -e port=2 --undo-on-failure").expect(0, &["changed=1"]).lacks("UNDO");
    project.run("history a").expect(0, &["Nothing is recorded"]);
    project.run("undo a").expect(1, &["no run is recorded"]);

    project.run("run play.yml -e port=3 --history").expect(0, &["changed=2"]);
    project.shell("HOSTWRIGHT_HISTORY=true $H exec a -m file -a 'path=conf mode=0600'").expect(0, &[]);
    let all = operations(&project, "");
    assert_eq!(Vec::from_iter(all.iter().map(tasks)), [vec!["file"], vec!["Configure", "Judged"]]);
    assert_eq!([&all[1]["playbooks"], &all[1]["commit"]], [&json!(["play.yml"]), &Value::Null]);
    project.run("history a --diff").expect(
        0,
        &[
            &format!("{} exec\n", id(&all[0])),
            "-> 0600",
            &format!("{} run play.yml\n", id(&all[1])),
            "      -port=2\n      +port=3\n",
            "      run a command or a request (cannot be undone)\n",
        ],
    );
    project.run("history a -n 1").expect(0, &["Older ones are left out"]).lacks("Configure");
    assert_eq!(operations(&project, &format!("--run {}", id(&all[1]))), all[1..]);
    assert_eq!(tasks(&operations(&project, "--since 1h --path $PWD/conf")[1]), ["Configure"]);
    project.run("history a --since 2999-01-01").expect(0, &["No recorded change matches"]);
    project.run("history a --path conf").expect(2, &["give the whole path"]);
    project.run("history a --run 00000000").expect(1, &["no host knows the run 00000000"]);
}

#[test]
fn an_undo_is_previewed_refuses_later_edits_and_can_be_undone() {
    let project = Project::with_tasks(WRITE);
    project.run("run play.yml -e port=1 --history").expect(0, &[]);
    project.run("run play.yml -e port=2 --history").expect(0, &[]);
    let all = operations(&project, "");
    let (first, second) = (id(&all[1]), id(&all[0]));

    project.run("undo a --check --diff").expect(0, &[second, "would undo: [a]", "  -port=2\n  +port=1\n"]);
    project.run(&format!("undo a --run {first}")).expect(2, &["undo refused: [a]", "conf"]);
    project.run("undo a --run 00000000").expect(1, &["no host knows the run 00000000"]);
    assert_eq!(project.read("conf"), "port=2\n");

    project.run("undo a").expect(0, &["will undo: [a]", "undone: [a]"]);
    assert_eq!(project.read("conf"), "port=1\n");
    let undo = id(&operations(&project, "")[0]).to_owned();
    project.run("history a").expect(0, &[&format!("{undo} undo of {second}"), &format!("on a (undone by {undo})")]);
    project.run(&format!("undo a --run {second}")).expect(0, &[&format!("skipping: [a] => {undo} has undone it")]);
    project.run("undo a").expect(0, &[&format!("{undo} undo of {second}"), "undone: [a]"]);
    assert_eq!(project.read("conf"), "port=2\n");
}

#[test]
fn a_failed_host_is_put_back_and_the_run_still_fails() {
    let play = "- hosts: a
  gather_facts: false
  handlers: [{name: Reload, debug: }]
  tasks:
    - {name: Configure, copy: {dest: conf, content: new}, notify: Reload}
    - {name: Excused, fail: , ignore_errors: true}
    - {block: [fail: ], rescue: [{name: Stamp, command: touch stamp}]}
    - {name: Elsewhere, copy: {dest: other, content: x}, delegate_to: b}
    - {name: Check, fail: , when: breaks | bool}
- {hosts: web, gather_facts: false, tasks: [meta: clear_host_errors, {debug: {msg: 'later on {{ inventory_hostname }}'}}]}";
    let project = Project::new(&[("play.yml", play), ("conf", "old")]);
    let ran = project.run("run play.yml -e breaks=yes --undo-on-failure --diff --report json=r.json --report markdown=r.md --report junit=r.xml");
    ran.expect(2, &["UNDO [", "undone: [a]", "Stamp", "stays: what 'Elsewhere' did on b", "  -new\n", "failed=1"]);
    ran.lacks("notified but did not run").lacks("later on a");
    assert_eq!([project.read("conf"), project.read("stamp"), project.read("other")], ["old", "", "x"]);
    let report: Value = serde_json::from_str(&project.read("r.json")).unwrap();
    assert_eq!([&report["status"], &report["undone"][0]["status"]], ["failed", "undone"]);
    assert!(project.read("r.md").contains("### Undo\n\n- **undone** ` a `"), "{}", project.read("r.md"));
    assert!(project.read("r.xml").contains("name=\"The undo\""));
    assert!(operations(&project, "").is_empty());

    project.run("run play.yml -e breaks=no --undo-on-failure").expect(0, &["later on a"]).lacks("UNDO");
    assert_eq!(project.read("conf"), "new");
}

#[test]
fn a_host_that_shares_its_machine_with_a_sound_one_is_not_put_back() {
    let tasks = "{copy: {dest: '{{ inventory_hostname }}', content: x}}, {fail: , when: inventory_hostname == 'a'}";
    let project = Project::new(&[("play.yml", &format!("[{{hosts: web, gather_facts: false, tasks: [{tasks}]}}]"))]);
    project.run("run play.yml --undo-on-failure").expect(2, &["undo refused: [a]", "also that of b"]);
    assert_eq!(project.read("b"), "x");
}

#[test]
fn secrets_and_control_characters_stay_out_of_the_history() {
    let project = Project::with_tasks(
        "    - {name: 'Store {{ token }}', copy: {dest: conf, content: \"token={{ token }}\\n\"}, vars: {token: \"{{ given | register_secret }}\"}}
    - {name: Quiet, copy: {dest: quiet, content: 'hidden {{ given }} prose'}, no_log: true}
    - {name: Odd, copy: {dest: \"odd\\n\\e[2J\", content: x}}",
    );
    project.run("run play.yml --history -e given=first-secret-1").expect(0, &[]);
    project.run("run play.yml --history -e given=other-secret-2").expect(0, &[]);
    for command in ["history a --diff", "history a --diff --json", "undo a --diff"] {
        project.run(command).expect(0, &["conf: only secrets differ"]).lacks("-secret-").lacks("prose").lacks("\x1b");
    }
    project.run("history a").expect(0, &["Store ********", "odd\\n\\u{1b}[2J", "Quiet (no_log)"]);
}

#[test]
fn the_checkout_is_named_with_each_run() {
    let project = Project::with_tasks(WRITE);
    let git = "git -c user.name=a -c user.email=a@example.com";
    project
        .shell(&format!("git init -q && git add play.yml && {git} commit -qm first && git rev-parse HEAD >commit"))
        .expect(0, &[]);
    project
        .shell("GITLAB_USER_LOGIN=alice CI_JOB_URL=https://example.com/7 $H run play.yml --history -e port=1")
        .expect(0, &[]);
    project.shell("echo >>play.yml; $H run play.yml --history -e port=2").expect(0, &[]);
    project
        .shell(&format!("PATH=/none CI_COMMIT_SHA={} $H run play.yml --history -e port=3", "c".repeat(40)))
        .expect(0, &[]);
    let commit = &project.read("commit")[..8];
    project.shell("git checkout -q play.yml; cp play.yml new.yml; $H run new.yml --history -e port=4").expect(0, &[]);
    project.run("history a -n 1").expect(0, &[&format!("run new.yml from commit {commit} (dirty)")]);
    let lines =
        ["from commit cccccccc\n", &format!("from commit {commit} (dirty)\n"), &format!("from commit {commit}\n")];
    project.run("history a").expect(0, &lines).expect(0, &["in GitLab: alice https://example.com/7"]);
}

#[test]
fn git_is_asked_only_when_there_is_something_to_record() {
    let judged = "    - {name: Judged, command: 'true', changed_when: acts is defined}";
    let project = Project::with_tasks(&format!("{judged}\n{WRITE}"));
    let git = format!("#!/bin/sh\ntouch asked; echo '# branch.oid {}'", "d".repeat(40));
    project.shell(&format!("mkdir .git bin; cat >bin/git <<'END'\n{git}\nEND\nchmod +x bin/git")).expect(0, &[]);
    for (variables, is_asked) in [("port=1", true), ("port=1", false), ("port=1 -e acts=1", true)] {
        project
            .shell(&format!("rm -f asked; PATH=$PWD/bin:$PATH $H run play.yml --history -e {variables}"))
            .expect(0, &[]);
        project.shell("test -e asked").expect(if is_asked { 0 } else { 1 }, &[]);
    }
    let commits = Vec::from_iter(operations(&project, "").into_iter().map(|operation| operation["commit"].clone()));
    assert_eq!(commits, vec![json!("d".repeat(40)); 2]);
}

#[test]
fn an_agent_without_a_history_is_sent_no_recording() {
    fn welcome() -> Welcome {
        let vocabulary = Some(hostwright_proto::VOCABULARY.replace("Run.recording\n", ""));
        Welcome {
            version: "0.0.9".into(),
            user: "root".into(),
            enrolled_as: Some("mock".into()),
            vocabulary,
            ..Welcome::default()
        }
    }
    fn answer(run: Run) -> Replies {
        stream::iter([reply::Kind::Outcome(Outcome { failed: run.recording.is_some(), ..Outcome::default() })]).boxed()
    }
    let project =
        Project::new(&[("play.yml", "[{hosts: mock, gather_facts: false, tasks: [command: a, command: b]}]")]);
    let _agent = mock_agent::serve_as(&project, welcome, answer);
    let ran = project.run("run play.yml");
    assert_eq!(ran.expect(0, &[]).text.matches("the host's agent (0.0.9) keeps no history").count(), 1);
    project.run("run play.yml --undo-on-failure").expect(2, &["which --undo-on-failure needs"]);
    project.run("history mock").expect(2, &["mock: failed: the host's agent (0.0.9) keeps no history"]);
}
