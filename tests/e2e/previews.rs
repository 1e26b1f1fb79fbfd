//! A preview knows what earlier tasks would have made, says what it cannot know, and fails for a real mistake.

use serde_json::Value;

use crate::project::{Project, Ran};

const PREVIEW: &str = "run play.yml --check --diff --report effects=effects";

/// The tasks have the project's folder as `d`. Handlers may follow them.
fn project(tasks: &str) -> Project {
    let play =
        format!("- hosts: a\n  gather_facts: false\n  vars: {{d: '{{{{ playbook_dir }}}}'}}\n  tasks:\n{tasks}\n");
    Project::new(&[("play.yml", &play)])
}

/// For each step that has effects: its task, and their kinds.
fn outline(project: &Project) -> Vec<String> {
    let step = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        let kinds = line["effects"].as_array().unwrap().iter().map(|effect| effect["kind"].as_str().unwrap());
        format!("{}: {}", line["task"].as_str().unwrap(), Vec::from_iter(kinds).join(" "))
    };
    project.read("effects").lines().map(step).collect()
}

#[track_caller]
fn preview(tasks: &str, expected: &[&str]) -> Ran {
    let project = project(tasks);
    let ran = project.run(PREVIEW);
    ran.expect(0, &[]).lacks("WARNING");
    assert_eq!(outline(&project), expected, "{}", ran.text);
    ran
}

#[test]
fn what_earlier_tasks_would_make_is_there_and_is_made_once() {
    let tasks = "
  - {name: Folders, file: {path: '{{ d }}/{{ item }}', state: directory}, loop: [app/etc, app/bin, app]}
  - {name: Settings, copy: {content: \"port 80\\n\", dest: '{{ d }}/app/etc/app.conf'}}
  - {name: Again, copy: {content: \"port 80\\n\", dest: '{{ d }}/app/etc/app.conf'}}
  - {name: Into, copy: {src: hosts.ini, dest: '{{ d }}/app/bin'}}
  - {name: Link, file: {src: app/etc/app.conf, dest: '{{ d }}/current', state: link}}
  - {name: Lines, lineinfile: {path: '{{ d }}/app/list', line: '{{ item }}', create: true}, loop: [a, b]}
  - {name: Close, file: {path: '{{ d }}/app', state: directory, mode: '0700'}}
  - {name: Run, command: {cmd: 'true', chdir: '{{ d }}/app'}}";
    let expected = [
        "Folders: create create",
        "Folders: create",
        "Settings: create",
        "Into: create",
        "Link: create",
        "Lines: create",
        "Lines: update",
        "Close: update",
        "Run: opaque",
    ];
    for looks_ahead in ["true", "false"] {
        let project = project(tasks);
        let script =
            |flags| format!("HOSTWRIGHT_LOOK_AHEAD={looks_ahead} $H run play.yml {flags} --report effects=effects");
        let recap = "ok=7    changed=6 ";
        project.shell(&script("--check --diff")).expect(0, &["+port 80", recap]).lacks("unknown").lacks("WARNING");
        assert_eq!(outline(&project), expected);
        assert!(project.read("effects").contains("app/bin/hosts.ini") && !project.path("app").exists());
        project.shell(&script("")).expect(0, &[]);
        assert_eq!(outline(&project), expected);
    }
}

#[test]
fn an_owner_may_be_one_that_an_earlier_task_would_add() {
    let project = project(
        "
  - {name: Group, group: {name: hw-preview-staff, gid: 61001}}
  - {name: User, user: {name: hw-preview, groups: hw-preview-staff, home: '{{ d }}/home'}}
  - {name: Settings, copy: {content: x, dest: '{{ d }}/home/conf', owner: hw-preview, group: hw-preview-staff}}
  - {name: Own group, file: {path: '{{ d }}/data', state: directory, group: hw-preview}}
  - {name: Key, authorized_key: {user: hw-preview, key: 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA== me'}}
  - {name: Take over, file: {path: '{{ d }}/hosts.ini', owner: hw-preview}}",
    );
    project.run(PREVIEW).expect(0, &["unknown: [a] => it needs the user hw-preview, which 'User' would make"]);
    let expected = [
        "Group: create",
        "User: create create",
        "Settings: create",
        "Own group: create",
        "Key: create create",
        "Take over: unknown",
    ];
    assert_eq!(outline(&project), expected);
    // The user has no number yet.
    assert!(project.read("effects").contains(r#""after":{"group":"61001","state":"file"}"#));
}

#[test]
fn a_real_mistake_fails_as_the_run_would() {
    let before = "
  - {file: {path: '{{ d }}/app', state: directory}}
  - {copy: {content: x, dest: '{{ d }}/plain'}}
  - {file: {path: '{{ d }}/other', state: directory}, check_mode: true}
  - {command: 'true', changed_when: false}";
    for (task, complaint) in [
        ("copy: {content: x, dest: '{{ d }}/ap/conf'}", "Destination directory ap does not exist"),
        ("copy: {content: x, dest: '{{ d }}/other/conf'}", "Destination directory other does not exist"),
        ("copy: {content: x, dest: '{{ d }}/plain/conf'}", "Destination directory plain does not exist"),
        ("copy: {content: x, dest: '{{ d }}/app/conf', owner: hw-nobody}", "failed to look up user hw-nobody"),
        ("file: {src: '{{ d }}/app/none', dest: '{{ d }}/link', state: link}", "src file does not exist"),
        ("lineinfile: {path: '{{ d }}/app/none', line: x}", "Destination app/none does not exist"),
        ("slurp: {src: '{{ d }}/app/none'}", "File not found"),
        ("user: {name: hw-preview, group: hw-nobody}", "Group hw-nobody does not exist"),
        ("debug: {msg: '{{ no_such_variable }}'}", "no_such_variable"),
    ] {
        project(&format!("{before}\n  - {task}")).run(PREVIEW).expect(2, &[complaint, "failed=1"]).lacks("unknown:");
    }
}

#[test]
fn what_a_command_may_make_is_unknown() {
    let ran = preview(
        "
  - {name: Build, command: ./build}
  - {name: Configure, lineinfile: {path: '{{ d }}/out/conf', line: x}}
  - {name: Tidy, file: {path: '{{ d }}/scratch', state: absent}}
  - {name: Write, copy: {content: x, dest: '{{ d }}/new'}}
  - {name: Keep, file: {path: '{{ d }}/hosts.ini', state: file}}
  - {name: Spoil, shell: 'chmod 600 {{ d }}/play.yml'}
  - {name: Restore, file: {path: '{{ d }}/play.yml', state: file}}",
        &["Build: opaque", "Configure: unknown", "Tidy: unknown", "Write: create", "Spoil: opaque", "Restore: unknown"],
    );
    ran.expect(0, &["unknown: [a] => out/conf may be made by 'Build'", "play.yml may be changed by 'Spoil'"]);
}

#[test]
fn a_task_on_what_an_earlier_one_changes_is_unknown() {
    let ran = preview(
        "
  - {name: Write, copy: {content: x, dest: '{{ d }}/conf'}}
  - {name: Edit, replace: {path: '{{ d }}/conf', regexp: x, replace: y}}
  - {name: Remove, file: {path: '{{ d }}/hosts.ini', state: absent}}
  - {name: Remove again, file: {path: '{{ d }}/hosts.ini', state: absent}}
  - {name: Put back, copy: {src: hosts.ini, dest: '{{ d }}/hosts.ini'}}
  - {name: Search, find: {paths: '{{ d }}'}}",
        &["Write: create", "Edit: unknown", "Remove: delete", "Put back: unknown", "Search: unknown"],
    );
    ran.expect(0, &["it needs conf, which 'Write' would make", "'Remove' would remove hosts.ini first"]);
}

#[test]
fn a_doubt_follows_variables_loops_includes_and_handlers() {
    let project = project(
        "
  - {name: Ask, command: date, register: asked, changed_when: false, notify: Never}
  - {name: Derive, set_fact: {year: '{{ asked.stdout.split()[5] }}'}}
  - {name: Use, copy: {content: '{{ year }}', dest: '{{ d }}/year'}, register: used, notify: React}
  - {name: Follow, debug: , when: used is changed}
  - {name: Each, debug: , loop: '{{ asked.stdout_lines }}'}
  - {name: Check, assert: {that: asked.stdout != ''}}
  - {name: Wait, command: date, register: now, until: now.stdout != '', retries: 50, delay: 60, changed_when: false}
  - {name: Enter, include_tasks: more.yml, when: asked.stdout != ''}
  - {name: From inside, debug: {msg: '{{ inner }}'}}
  - {name: Only for real, debug: , when: not ansible_check_mode}
  - {name: Set anew, set_fact: {year: 2000}}
  - {name: Sure, debug: {msg: '{{ year }}'}}
  handlers:
  - {name: Never, debug: }
  - {name: React, command: touch reacted, check_mode: false, notify: Then}
  - {name: Then, debug: }",
    );
    project.write("more.yml", "- set_fact: {inner: 1}");
    let reasons = [
        "TASK [Use]\nunknown: [a] => it depends on the result of 'Ask', which a preview does not run",
        "it depends on ansible_check_mode, which is false in the real run",
        "RUNNING HANDLER [React]\nunknown: [a] => it depends on whether 'Use' notifies it",
        "10 tasks cannot be foreseen",
        // The handlers are not counted.
        "ok=2    changed=0    unreachable=0    failed=0    skipped=10 ",
    ];
    project.run(PREVIEW).expect(0, &reasons).lacks("Never").lacks("did not run");
    let unknown =
        ["Derive", "Use", "Follow", "Each", "Check", "Enter", "From inside", "Only for real", "React", "Then"];
    let marked = Vec::from_iter(outline(&project).into_iter().filter(|step| step.ends_with("unknown")));
    assert_eq!(marked, unknown.map(|task| format!("{task}: unknown")));
    assert!(!project.path("reacted").exists());
}

#[test]
fn a_result_that_lacks_keys_in_a_preview_is_in_doubt_only_for_those() {
    preview(
        "
  - {name: Write, copy: {content: x, dest: '{{ d }}/conf'}, register: written}
  - {name: Follow, copy: {content: x, dest: '{{ d }}/next'}, when: written is changed}
  - {name: Quote, debug: {msg: '{{ written.checksum }}'}}",
        &["Write: create", "Follow: create", "Quote: unknown"],
    );
}

#[test]
fn facts_that_an_earlier_task_would_change_are_in_doubt() {
    preview(
        "
  - {name: User, user: {name: hw-preview, create_home: false}}
  - {name: Look up, getent: {database: passwd, key: hw-preview}}
  - {name: Number, debug: {msg: '{{ ansible_facts.getent_passwd[\"hw-preview\"][1] }}'}}
  - {name: Fact, copy: {content: '{\"rack\": 1}', dest: '{{ d }}/site.fact'}}
  - {name: Gather, setup: {gather_subset: min, fact_path: '{{ d }}'}}
  - {name: Rack, debug: {msg: '{{ ansible_local.site.rack }}'}}
  - {name: System, debug: {msg: '{{ ansible_facts.system }}'}}",
        &["User: create", "Look up: unknown", "Number: unknown", "Fact: create", "Rack: unknown"],
    );
}

#[test]
fn a_rescue_is_shown_where_the_real_run_may_need_it() {
    let ran = preview(
        "
  - block: [{name: Probe, command: 'false', changed_when: false}]
    rescue: [{name: Mend, copy: {content: x, dest: '{{ d }}/mended'}}]
    always: [{name: End, debug: }]
  - block: [{name: Safe, debug: }]
    rescue: [{name: Needless, debug: }]",
        &["Probe: opaque", "Mend: unknown"],
    );
    ran.expect(0, &["it depends on whether 'Probe' fails", "ok=2 ", "skipped=1    rescued=0"]);
}

#[test]
fn a_converged_host_has_no_unknown_task() {
    let project = project(
        "
  - {name: Ask, command: date, register: unused, changed_when: false}
  - {name: Really ask, command: echo conf, register: named, changed_when: false, check_mode: false}
  - {name: Write, copy: {content: x, dest: '{{ d }}/{{ named.stdout }}'}, notify: React}
  - {name: Once, command: {cmd: touch once, creates: once}, register: once}
  - {name: After, debug: , when: once is changed}
  - {name: Tidy, file: {path: '{{ d }}/scratch', state: absent}}
  - {name: Look, stat: {path: '{{ d }}/none'}}
  handlers:
  - {name: React, debug: }",
    );
    project.run("run play.yml").expect(0, &[]);
    project.run(PREVIEW).expect(0, &["changed=0"]).lacks("unknown").lacks("React");
}

#[test]
fn nothing_really_runs_past_a_check_that_is_unknown() {
    let project = project(
        "
  - {name: Ask, command: echo no, register: asked, changed_when: false}
  - {name: Guard, assert: {that: asked.stdout == 'yes'}}
  - {name: Act, command: touch acted, check_mode: false}",
    );
    project.run(PREVIEW).expect(0, &["TASK [Act]\nunknown: [a] => it would really run"]);
    assert!(!project.path("acted").exists());
}

#[test]
fn hosts_that_share_a_machine_see_its_earlier_tasks_and_not_each_other() {
    let play = "
- hosts: web
  gather_facts: false
  tasks:
  - {name: Folder, file: {path: '{{ playbook_dir }}/out', state: directory}, delegate_to: localhost, throttle: 1}
  - {name: Key, copy: {content: x, dest: '{{ playbook_dir }}/out/key'}, delegate_to: localhost, run_once: true}
  - {name: Send, copy: {src: out/key, dest: '{{ playbook_dir }}/{{ inventory_hostname }}'}, run_once: true}";
    let project = Project::new(&[("play.yml", play)]);
    project.run(PREVIEW).expect(0, &["it needs out/key, which 'Key' would make on the controller"]);
    assert_eq!(outline(&project), ["Folder: create", "Folder: create", "Key: create", "Send: unknown"]);
}

#[test]
fn a_reason_shows_nothing_of_a_hidden_task() {
    let project = project(
        "
  - {name: Build, command: ./build}
  - {name: Hidden, file: {path: '{{ d }}/{{ item }}', state: absent}, loop: [swordfish], no_log: true}",
    );
    project.run(PREVIEW).expect(0, &["unknown: [a] => (item=hidden by no_log) => hidden by no_log"]).lacks("swordfish");
    assert!(!project.read("effects").contains("swordfish"));
}
