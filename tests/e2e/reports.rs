//! `--report` and `--exit-on-change`. Each file is read back with a real parser.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::project::{PROGRAM, Project, eventually};

const ALL: &str = "--report json=run.json --report junit=run.xml --report plan=plan.json --report markdown=run.md";

struct Case {
    host: String,
    name: String,
    /// The tag of its first child, if it has one.
    kind: String,
    body: String,
}

impl Project {
    fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    fn cases(&self) -> Vec<Case> {
        let text = self.read("run.xml");
        let document = roxmltree::Document::parse(&text).unwrap();
        let case = |node: roxmltree::Node| Case {
            host: node.attribute("classname").unwrap().to_owned(),
            name: node.attribute("name").unwrap().to_owned(),
            kind: node.first_element_child().map_or("", |child| child.tag_name().name()).to_owned(),
            body: node.first_element_child().and_then(|child| child.text()).unwrap_or_default().to_owned(),
        };
        document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect()
    }

    fn kinds(&self) -> Vec<String> {
        self.cases()
            .into_iter()
            .map(|case| format!("{} {} {}", case.host, case.name, case.kind).trim().into())
            .collect()
    }

    /// The Markdown's own words, and what stands in code. It may hold no link, image or HTML.
    fn markdown(&self) -> (String, String) {
        let text = self.read("run.md");
        let (mut prose, mut code, mut is_code) = (String::new(), String::new(), false);
        for event in Parser::new_ext(&text, Options::all()) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => is_code = true,
                Event::Start(Tag::Link { .. } | Tag::Image { .. }) | Event::Html(_) | Event::InlineHtml(_) => {
                    panic!("{event:?} in:\n{text}")
                }
                Event::End(_) => is_code = false,
                Event::Text(text) if !is_code => prose += &text,
                Event::Text(text) | Event::Code(text) => code += &text,
                _ => {}
            }
        }
        (prose, code)
    }

    /// All the text of the three reports that hold any, with their escapes undone.
    fn texts(&self) -> [String; 3] {
        fn strings(value: &Value) -> String {
            match value {
                Value::Array(items) => items.iter().map(strings).collect(),
                Value::Object(entries) => entries.values().map(strings).collect(),
                other => other.as_str().unwrap_or_default().to_owned(),
            }
        }
        let cases = self.cases().into_iter().flat_map(|case| [case.host, case.name, case.body]);
        [strings(&self.json("run.json")), cases.collect(), self.markdown().1]
    }
}

#[test]
fn a_run_has_the_effects_that_its_preview_listed() {
    let project = Project::with_tasks(
        "  - {name: Close it, file: {path: old, mode: '0600'}}
  - {name: Add, copy: {content: new, dest: fresh, mode: '0640'}}
  - {name: Cut, lineinfile: {path: list, line: b, state: absent}}
  - {name: Hide, copy: {content: new, dest: hidden}, no_log: true}
  - {name: Run, command: 'true'}
  - {name: Read, stat: {path: play.yml}}",
    );
    project.write("old", "");
    project.write("list", "a\nb\n");
    project.run("run play.yml --check --report effects=preview --report plan=plan.json").expect(0, &[]);
    assert_eq!(project.json("plan.json"), json!({"create": 2, "update": 1, "delete": 1}));
    project.run("run play.yml --report effects=run").expect(0, &[]);
    assert_eq!(project.read("preview"), project.read("run"));

    let lines = Vec::from_iter(project.read("run").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let outline = |line: &Value| {
        let [effect] = &line["effects"].as_array().unwrap()[..] else { panic!("{line}") };
        let name = effect["name"].as_str().and_then(|name| name.rsplit('/').next());
        json!([line["task"], effect["kind"], name, effect["after"], effect["reversal"]])
    };
    assert_eq!(
        Vec::from_iter(lines.iter().map(outline)),
        [
            json!(["Close it", "update", "old", {"mode": "0600"}, "journal"]),
            json!(["Add", "create", "fresh", {"mode": "0640", "state": "file"}, "journal"]),
            json!(["Cut", "delete", "list", {"state": "file"}, "journal"]),
            json!(["Run", "opaque", null, null, "impossible"]),
        ]
    );
}

fn effects_of(project: &Project) -> Vec<Value> {
    project.run("run play.yml --report effects=made").expect(0, &[]);
    project.read("made").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn effects_quote_no_line_and_have_no_values_under_diff_false() {
    let project = Project::with_tasks(
        "  - lineinfile: {path: list, line: password=hunter2, state: absent}
  - ini_file: {path: ini, section: db, option: key, value: hunter3, exclusive: false, state: absent}
  - {file: {path: link, src: hunter4, state: link, force: true}, diff: false}",
    );
    project.write("list", "password=hunter2\n");
    project.write("ini", "[db]\nkey = hunter3\n");
    let lines = effects_of(&project);
    let keys = Vec::from_iter(lines.iter().map(|line| line["effects"][0]["key"].as_str()));
    assert_eq!(keys, [Some("lines"), Some("[db] key"), None]);
    assert!(!project.read("made").contains("hunter"), "{lines:?}");
}

#[test]
fn the_effect_of_a_change_that_failed_says_so() {
    let project = Project::with_tasks(
        "  - {copy: {dest: refused, content: x, validate: 'false %s'}, ignore_errors: true}
  - copy: {dest: taken, content: x, validate: 'true %s'}",
    );
    let marks = Vec::from_iter(effects_of(&project).iter().map(|line| line["effects"][0]["failed"].as_bool()));
    assert_eq!(marks, [Some(true), None]);
}

#[test]
fn an_archive_has_an_effect_for_each_path_that_it_writes() {
    let project = Project::with_tasks(
        "  - shell: mkdir -p in/new/sub in/old/a/b out/old && touch in/new/sub/1 in/old/2 in/old/a/b/3 && echo >out/old/2 &&
      tar -C in -cf all.tar new old/2 old/a/b/3 && chmod 644 in/old/2
  - unarchive: {src: all.tar, dest: out, remote_src: true}
  - unarchive: {src: all.tar, dest: out, remote_src: true, include: [old/2], mode: '0711'}",
    );
    let outline = |effect: &Value| {
        let (_, name) = effect["name"].as_str().unwrap().split_once("/out/").unwrap();
        format!("{} {} {name}", effect["kind"].as_str().unwrap(), effect["of"].as_str().unwrap())
    };
    let outlines = |line: &Value| Vec::from_iter(line["effects"].as_array().unwrap().iter().map(outline));
    let lines = effects_of(&project);
    assert_eq!(outlines(&lines[1]), ["create file new", "update file old/2", "create file old/a"]);
    assert_eq!(outlines(&lines[2]), ["update path old", "update path old/2"]);
}

#[test]
fn a_preview_counts_what_it_would_create_update_and_delete() {
    let project = Project::with_tasks(
        "  - {name: Write, copy: {content: \"new\\n\", dest: '{{ item }}'}, loop: [fresh, old, empty, same]}
  - {name: Folder, file: {path: folder, state: directory}}
  - {name: Remove, file: {path: stale, state: absent}}
  - {name: Never, ping: , when: false}
  - meta: noop",
    );
    for (file, text) in [("old", "old\n"), ("empty", ""), ("same", "new\n"), ("stale", "")] {
        project.write(file, text);
    }
    project.run(&format!("run play.yml --check --diff {ALL}")).expect(0, &[]);
    let plan = json!({"create": 2, "update": 2, "delete": 1});
    assert_eq!(project.json("plan.json"), plan);

    let mut run = project.json("run.json");
    let counters = json!([{"name": "a", "ok": 3, "changed": 3, "unreachable": 0, "failed": 0, "skipped": 1, "rescued": 0, "ignored": 0}]);
    assert_eq!(
        ["format", "playbooks", "check_mode", "exit_code", "status", "plan", "hosts", "errors"]
            .map(|key| run[key].take()),
        [json!(1), json!(["play.yml"]), json!(true), json!(0), json!("changed"), plan, counters, json!([])]
    );
    let mut first = run["results"][0].take();
    let diff = "--- before: old\n+++ after: old\n@@ -1 +1 @@\n-old\n+new";
    assert_eq!(first["items"].take()[1], json!({"item": "old", "status": "changed", "change": "update", "diff": diff}));
    assert!(first["seconds"].take().is_f64());
    let rest = json!({"host": "a", "play": "a", "task": "Write", "module": "copy", "file": "play.yml", "line": 4, "status": "changed", "seconds": null, "items": null});
    assert_eq!(first, rest);
    assert_eq!(
        project.kinds(),
        ["a a: Write system-out", "a a: Folder system-out", "a a: Remove system-out", "a a: Never skipped"]
    );
    let (prose, code) = project.markdown();
    assert!(prose.contains("2 to create, 2 to update, 1 to delete.") && code.contains("-old\n+new\n"), "{prose}{code}");
}

#[test]
fn exit_on_change_leaves_errors_their_codes() {
    let project = Project::with_tasks("  - copy: {content: x, dest: file}\n  - {fail: , when: fails | default(false)}");
    for (flags, status) in [("--check", 10), ("--check -e fails=1", 2), ("", 10), ("", 0), ("--check", 0)] {
        project.run(&format!("run play.yml --exit-on-change {flags} {ALL}")).expect(status, &[]);
        assert_eq!(project.json("run.json")["exit_code"], status);
    }
    assert!(project.markdown().0.contains("No changes."));
}

#[test]
fn an_edit_of_the_inventory_is_no_change_to_report() {
    let tasks = "  - group_by: {key: made}\n  - {add_host: {name: '{{ item }}'}, loop: [c, d]}";
    let project = Project::with_tasks(tasks);
    for command in ["run", "run --check", "plan"] {
        project.run(&format!("{command} play.yml --exit-on-change {ALL}")).expect(0, &[]);
        assert_eq!(project.json("run.json")["status"], "ok");
        assert_eq!(project.json("plan.json"), json!({"create": 0, "update": 0, "delete": 0}));
    }
    let project = Project::with_tasks(&format!("{tasks}\n  - copy: {{content: x, dest: file}}"));
    project.run("plan play.yml --exit-on-change").expect(10, &[]);
}

#[test]
fn only_a_failure_that_counts_fails_its_case() {
    let project = Project::new(&[(
        "play.yml",
        "- name: P
  hosts: all
  gather_facts: false
  tasks:
  - {name: T, ping: }
  - {name: T (2), fail: , ignore_errors: true}
  - {block: [{name: T, fail: , loop: [1]}], rescue: [meta: noop]}
  - {name: T, shell: 'echo why >&2; exit 3'}",
    )]);
    project.write("host_vars/b.yml", "{ansible_connection: ssh, ansible_ssh_executable: /nonexistent}");
    project.run(&format!("run play.yml -f 1 {ALL}")).expect(4, &[]);
    assert_eq!(
        project.kinds(),
        ["a P: T", "b P: T error", "a P: T (2) system-out", "a P: T (3) system-out", "a P: T (4) failure"]
    );
    assert!(project.cases()[4].body.contains("rc: 3\nstderr: why"));
    let run = project.json("run.json");
    let statuses = run["results"].as_array().unwrap().iter().map(|result| result["status"].as_str().unwrap());
    assert_eq!(statuses.collect::<Vec<_>>(), ["ok", "unreachable", "ignored", "rescued", "failed"]);
    assert_eq!(project.json("plan.json"), json!({"error": "failed"}));
    assert!(project.markdown().0.contains("Failed with exit code 4."));
}

#[test]
fn a_run_that_never_starts_still_reports_why() {
    let project = Project::new(&[
        ("two.yml", "- hosts: a\n  tasks:\n  - {ping: , wen: 1}\n  - {ping: , lop: [canary]}"),
        ("play.yml", "- hosts: a"),
    ]);
    for (arguments, status, causes) in [
        ("two.yml", 4, &["wen", "lop"][..]),
        ("absent.yml", 1, &["absent.yml"]),
        ("play.yml -e @absent.json", 1, &["absent.json"]),
    ] {
        project.run(&format!("run {arguments} {ALL}")).expect(status, causes);
        assert_eq!(project.kinds(), ["hostwright The run error"]);
        assert_eq!(project.json("plan.json"), json!({"error": "failed"}));
        assert_eq!(project.json("run.json")["errors"].as_array().unwrap().len(), causes.len());
        for text in project.texts() {
            assert!(causes.iter().all(|cause| text.contains(cause)) && !text.contains("canary"), "{text}");
        }
    }
}

#[test]
fn a_preview_that_missed_a_host_has_no_counts() {
    let project =
        Project::new(&[("play.yml", "[{hosts: all, gather_facts: false, ignore_unreachable: true, tasks: [ping: ]}]")]);
    project.write("host_vars/b.yml", "{ansible_connection: ssh, ansible_ssh_executable: /nonexistent}");
    for (arguments, gap) in [("", "a host was unreachable"), ("-i misspelt.ini", "no task ran on any host")] {
        project.run(&format!("run play.yml --check {arguments} {ALL}")).expect(0, &[]);
        assert_eq!(project.json("plan.json"), json!({"error": gap}));
        assert!(project.markdown().0.contains(gap));
    }
    for shard in ["1/2", "2/2"] {
        project.run(&format!("run play.yml --check --limit a --shard {shard} {ALL}")).expect(0, &[]);
        assert_eq!(project.json("plan.json"), json!({"create": 0, "update": 0, "delete": 0}));
    }
    project.write(
        "play.yml",
        "[{hosts: a, gather_facts: false, tasks: [debug: {msg: \"{{ lookup('pipe', 'kill -9 $PPID') }}\"}]}]",
    );
    project.run(&format!("run play.yml --check {ALL}"));
    assert_eq!(project.read("plan.json"), "");
}

#[test]
fn a_bad_report_is_refused_before_anything_runs() {
    let project = Project::with_tasks("  - shell: touch ran; rm -rf gone");
    project.write("kept", "old");
    for (arguments, cause) in [
        ("run --report junti=x", "did you mean 'junit'?"),
        ("run --report codequality=x", "kinds are: json, junit, plan, markdown"),
        ("check --report json=x", "kinds are: codequality"),
        ("run --report json", "takes KIND=PATH"),
        ("run --report json=", "takes KIND=PATH"),
        ("run --report json=.", "is a directory"),
        ("run --report plan=kept --report junit=x --report json=no/x", "make its folder first"),
        ("run --report json=x --report plan=./x", "two reports would go to"),
    ] {
        project.run(&format!("{arguments} play.yml")).expect(5, &[cause]);
    }
    assert!(!project.path("ran").exists() && !project.path("x").exists() && project.read("kept") == "old");

    project.write("gone/x", "");
    project.run("run play.yml --report json=gone/x --report plan=x").expect(1, &["cannot write the report gone/x"]);
    assert_eq!(project.json("x")["update"], 1);
}

#[test]
fn no_secret_is_in_a_report() {
    let project = Project::with_tasks(
        r#"  - {name: "Early canary<&>\"field", copy: {content: "canary<&>\"field\n", dest: early}}
  - {name: "Named {{ vaulted }}", copy: {content: "{{ item }}\n", dest: file}, loop: ["{{ vaulted }}", ["{{ vaulted }}"]]}
  - {shell: "echo {{ vaulted | quote }} {{ ansible_password | quote }}; exit 1", ignore_errors: true}
  - {fail: {msg: "{{ 'x' * 15996 }}{{ vaulted }}{{ 'x' * 40000 }}"}, ignore_errors: true}
  - {name: "{{ 'x' * 194 }}{{ vaulted }}", debug: {msg: canary}}
  - {copy: {content: canary, dest: hidden}, no_log: true}
  - {shell: "echo {{ item }}; exit 1", loop: [canary], no_log: true, ignore_errors: true}
  - {uri: {url: "{{ undefined }}", password: canary-in-source}, ignore_errors: true}
  - {uri: {url_password: "canary<&>\"field"}}"#,
    );
    project.write("password", "the vault's");
    project.write("host_vars/a.yml", "vaulted: \"canary'`<&\\\"|\\\\\\tend\\ncanary's second line\"");
    project.write("group_vars/all.yml", "ansible_password: canary*_'login");
    project.run("vault encrypt host_vars/a.yml --vault-password-file password").expect(0, &[]);
    for flags in ["--show-secrets", "-vvv"] {
        project.shell("rm -f early file hidden");
        project.run(&format!("run play.yml --diff --vault-password-file password {flags} {ALL}")).expect(2, &[]);
        for text in project.texts() {
            assert!(text.contains("Named ********") && !text.contains("cana"), "{}", text.replace("xx", ""));
        }
    }
}

#[test]
fn a_host_cannot_break_a_report() {
    let project = Project::with_tasks(
        "  - {command: cat text, register: said, changed_when: false}
  - {name: '{{ said.stdout }}', copy: {content: '{{ said.stdout }}', dest: copy}, loop: ['{{ said.stdout }}']}
  - {shell: 'cat text; exit 1', ignore_errors: true}
  - {fail: {msg: '{{ said.stdout }}'}}",
    );
    let fences = format!("```\nEVIL\n  ````\n\t```\n~~~\n{}\n", "`".repeat(300));
    let text = format!(
        "` EVIL | [EVIL](x) <b>\n{fences}/merge\n# EVIL\r@EVIL\n]]></failure><x y=\"&\x1b[2J\u{ffff}\x08\tEVIL"
    );
    project.write("text", &text);
    project.write("hosts.yml", "all: {hosts: {a: , 'EVIL|`<i>': }, vars: {ansible_connection: local}}");
    project.write("play.yml", &project.read("play.yml").replace("hosts: a", "hosts: all"));
    project.run(&format!("run play.yml -i hosts.yml --diff {ALL}")).expect(2, &[]);

    assert_eq!(project.cases().len(), 8);
    for text in project.texts() {
        assert!(text.contains("]]></failure><x y=\"&\\x1b[2J\u{fffd}\\x08"), "{text}");
    }
    let (prose, _) = project.markdown();
    assert!(!prose.contains("EVIL") && prose.contains("Hosts"), "{prose}");
    assert!(!project.read("run.md").lines().any(|line| line.starts_with(['/', '`', '@'])));
}

#[test]
fn reports_stay_within_gitlabs_limits_and_keep_the_failure() {
    let project = Project::with_tasks(
        "  - {fail: {msg: '{{ item }} {{ big }}'}, loop: '{{ range(200) | list }}', ignore_errors: true}
  - {fail: {msg: 'first {{ big }}{{ big }} last'}}",
    );
    project.write("host_vars/a.yml", &format!("big: '{}'", "&".repeat(31_000)));
    project.shell(&format!("$H run play.yml {ALL} >/dev/null")).expect(2, &[]);
    assert!(project.read("run.xml").len() < 30_000_000 && project.read("run.md").len() < 1_000_000);
    assert_eq!(project.cases()[0].body, "ignored; the details are left out for size");
    for text in project.texts() {
        assert!(["first &", "bytes left out]", "& last"].iter().all(|piece| text.contains(piece)));
    }
    assert!(project.markdown().0.contains("more are left out for size"));
}

#[test]
fn a_signal_leaves_the_reports_even_when_nobody_reads_the_output() {
    for (signal, status) in [(Signal::SIGTERM, 143), (Signal::SIGINT, 99)] {
        let project = Project::with_tasks(
            "  - {name: Done, copy: {content: x, dest: file}}
  - {name: Held, shell: 'printf @%0300000d 0; until [ -e go ]; do sleep 0.02; done; touch finished'}
  - shell: touch next",
        );
        let mut command = project.command(PROGRAM, &format!("run play.yml --live {ALL}"));
        let mut run = command.env("GITLAB_CI", "true").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        // The line that has begun is more than the pipe holds, so the run is stuck in printing it.
        let mut output = BufReader::with_capacity(1, run.stdout.take().unwrap());
        output.skip_until(b'@').unwrap();
        kill(Pid::from_raw(run.id().try_into().unwrap()), signal).unwrap();
        assert_eq!(run.wait().unwrap().code(), Some(status));

        assert_eq!(project.kinds(), ["a a: Done system-out", "a a: Held error"]);
        let report = project.json("run.json");
        assert_eq!([&report["status"], &report["hosts"][0]["changed"]], [&json!("interrupted"), &json!(1)]);
        project.write("go", "");
        eventually(|| project.path("finished").exists());
        assert!(!project.path("next").exists());
    }
}

#[test]
fn code_quality_has_each_finding_under_a_lasting_fingerprint() {
    let tasks = "- hosts: a\n  tasks:\n  - {file: {path: x, mdoe: x}}\n  - {file: {path: x, mdoe: x}}\n  - debug: {msg: '{{ nothing }}'}";
    let project = Project::new(&[("infra/play.yml", tasks), (".git/HEAD", "")]);
    let check = |arguments: &str, status| {
        project.shell(&format!("cd infra; $H check {arguments} --report codequality=../found")).expect(status, &[]);
        project.json("found").as_array().unwrap().clone()
    };
    let field =
        |findings: &[Value], pointer| findings.iter().map(|one| one.pointer(pointer).cloned()).collect::<Value>();
    let before = check("play.yml", 4);
    assert_eq!(field(&before, "/severity"), json!(["major", "major", "minor"]));
    assert_eq!(field(&before, "/location/lines/begin"), json!([3, 4, 5]));
    assert_eq!(before[0]["location"]["path"], "infra/play.yml");
    assert!(before[0]["description"].as_str().unwrap().contains("did you mean 'mode'?"), "{before:?}");
    assert_eq!(before.iter().map(|one| one["fingerprint"].as_str().unwrap()).collect::<HashSet<_>>().len(), 3);

    project.write("infra/play.yml", &format!("# One more line.\n{tasks}"));
    assert_eq!(field(&check("play.yml", 4), "/fingerprint"), field(&before, "/fingerprint"));
    let placeless = json!([{"path": "infra/play.yml", "lines": {"begin": 1}}]);
    assert_eq!(field(&check("play.yml -e @absent", 4), "/location"), placeless);
    project.write("infra/play.yml", "- hosts: a");
    assert!(check("play.yml", 0).is_empty());
}

#[test]
fn a_trace_has_a_track_for_each_host_and_a_verbose_run_names_the_slowest() {
    let play = "[{hosts: all, gather_facts: false, tasks: [{name: Nap, command: sleep 0.3}, {name: Say, debug: }]}]";
    let project = Project::new(&[("play.yml", play)]);
    project.run("run play.yml").expect(0, &[]).lacks("Slowest");
    let ran = project.run("run play.yml -v --report trace=trace.json");
    let slowest = ran.expect(0, &[]).text.split_once("Slowest tasks:\n").unwrap().1;
    assert!(slowest.contains(" s  Nap (play.yml:1:") && slowest.contains(" s  Say (play.yml:1:"), "{slowest}");

    let trace = project.json("trace.json");
    let events = trace["traceEvents"].as_array().unwrap();
    for host in ["a", "b"] {
        let track = &events.iter().find(|event| event["args"]["name"] == host).unwrap()["tid"];
        let spans = events.iter().filter(|event| event["tid"] == *track && event["ph"] == "X");
        let [nap, say] = spans.collect::<Vec<_>>()[..] else { panic!("{trace}") };
        let [start, length, next] = [&nap["ts"], &nap["dur"], &say["ts"]].map(|time| time.as_u64().unwrap());
        assert_eq!((&nap["name"], &say["args"]["status"]), (&json!("Nap"), &json!("ok")));
        assert!(length >= 300_000 && next >= start + length, "{trace}");
    }
}
