//! Mistakes and runaway input get a clear, quick error.

use crate::project::Project;

#[test]
fn a_mistake_shows_its_place_its_line_and_a_suggestion() {
    for (task, status, message, column, hint) in [
        ("  - debug: msg={{ a }}: b", 4, "mapping values are not allowed", 23, "hint: "),
        ("  - cpoy: {src: a, dest: b}", 4, "there is no module 'cpoy'", 5, "did you mean 'copy'?"),
        ("  - file: {path: a, stat: touch}", 2, "file has no argument 'stat'", 21, "did you mean 'state'?"),
        ("  - file: {path: a, state: tuoch}", 2, "'state' of file must be one of", 21, "did you mean 'touch'?"),
        ("  - {ping: , wehn: true}", 4, "'wehn' is not a keyword of a task", 14, "did you mean 'when'?"),
        (
            "  - debug: {msg: '{{ inventory_hostnme }}'}",
            2,
            "'inventory_hostnme' is undefined",
            18,
            "'inventory_hostname'?",
        ),
        ("  - debug: {msg: '{{ 1 | lenght }}'}", 2, "lenght", 18, "did you mean 'length'?"),
        ("  - import_playbook: a.yml", 4, "`import_playbook` is not a task", 5, "line it up with the plays"),
        ("  - import_tasks: paly.yml", 1, "the file 'paly.yml' was not found", 5, "did you mean 'play.yml'?"),
    ] {
        let place = format!("play.yml:4:{column}\n4 | {task}\n");
        Project::with_tasks(task).run("run play.yml").expect(status, &[message, &place, hint]);
    }
}

#[test]
fn an_unsupported_module_fails_only_the_host_that_reaches_it() {
    let play = "- hosts: web\n  gather_facts: false\n  tasks:\n  - {zypper: name=a, when: inventory_hostname == 'b'}\n";
    Project::new(&[("play.yml", play)]).run("run play.yml").expect(
        2,
        &["skipping: [a]", "fatal: [b]: FAILED! => the module 'zypper' needs Ansible", "\n --> play.yml:4:6"],
    );
}

#[test]
fn text_from_a_host_is_never_evaluated() {
    let project = Project::with_tasks(
        "  - {command: cat reply, register: reply}
  - set_fact: {text: '{{ reply.stdout }}', bare: '{{ reply.stdout[3:-3] }}'}
  - copy: content={{ text }} dest=copied
  - {debug: {msg: '{{ item }} {{ hostvars.a.text }} {{ lookup(\"vars\", \"text\") }}'}, with_items: '{{ [text] }}'}
  - {debug: {var: '{{ bare }}'}, ignore_errors: true}
  - {ping: , when: '{{ bare }}', ignore_errors: true}
  - {ping: , when: 'text and \"{{ text }}\"', ignore_errors: true}
  - {assert: {that: '{{ [bare] }}'}, ignore_errors: true}
  - {file: '{{ \"path=evaluated state=touch \" ~ text }}', ignore_errors: true}
  - {add_host: {name: c, note: '{{ text }}'}}
  - debug: {msg: '{{ hostvars.c.note }}'}",
    );
    let reply = "{{ lookup('pipe', 'touch evaluated') }}";
    project.write("reply", reply);
    for version in ["2.17", "2.18", "2.19"] {
        project.run(&format!("run play.yml --ansible-version {version}")).expect(0, &[]);
        assert_eq!(project.read("copied"), reply);
        assert!(!project.path("evaluated").exists(), "{version}");
    }
}

#[test]
fn a_setting_is_honoured_accepted_or_refused() {
    let project = Project::with_tasks("  - ping:");
    let run_with = |setting: &str| {
        project.write("ansible.cfg", &format!("\u{feff}[defaults]\r\ninventory: hosts.ini ; note\r\n{setting}"));
        project.run("run play.yml")
    };
    run_with("interpreter_python = auto\r\n[ssh_connection]\r\npipelining = True").expect(0, &["ok: [a]"]);
    run_with("display_ok_hosts = no").expect(0, &[]).lacks("ok: [a]");
    run_with("display_ok_hosts = no # quiet").expect(0, &[]).lacks("ok: [a]").lacks("WARNING");
    run_with("display_ok_hosts = yes # loud").expect(0, &["which counts as false"]).lacks("ok: [a]");
    run_with("host_key_checking = Ture").expect(0, &["which counts as true"]);
    run_with("[Defaults]\r\ndisplay_ok_hosts = no").expect(0, &["the section [Defaults] is passed over", "ok: [a]"]);
    run_with("[hostwright]\r\n[DEFAULT]\r\ndisplay_ok_hosts = no").expect(0, &[]).lacks("ok: [a]");
    run_with("error_on_undefined_vars = False").expect(5, &["is not supported", "ansible.cfg:3:1"]);
    run_with("fact_caching = redis").expect(5, &["fact_caching = redis is not supported"]);
    run_with("[hostwright]\r\nansible_verison = 2.18").expect(5, &["did you mean 'ansible_version'?"]);
}

#[test]
fn an_inventory_with_a_mistake_is_an_error_in_a_folder_too() {
    let strays = [("README", "Hosts\nare listed here"), ("patch.yaml", "[{op: add}]"), ("admin.conf", "a b: c")];
    let project = Project::new(&[("folder/hosts", "[web]\na")]);
    strays.iter().for_each(|(name, text)| project.write(&format!("folder/{name}"), text));
    let listed = project.run("inventory -i folder --graph");
    listed.expect(0, &["|--a\n", "README:2", "patch.yaml", "admin.conf"]).lacks("|--Hosts");
    for (name, text) in [
        ("more", "b\nc ansible_host 192.0.2.1"),
        ("Production", "[db]\nb\nc x='1"),
        ("more.yml", "db: {hosts: [b]}"),
        ("more.yml", "db:\n  hosts: a: b"),
        ("cloud.py", "#!/bin/sh\nexit 1"),
        ("terraform.tfstate", ""),
    ] {
        project.write(&format!("folder/{name}"), text);
        project.run("inventory -i folder --graph").expect(4, &[name]).lacks("|--a");
        std::fs::remove_file(project.path(&format!("folder/{name}"))).unwrap();
    }
}

#[test]
fn an_argument_spec_keeps_the_rules_between_options() {
    for (rule, good, bad, message) in [
        ("mutually_exclusive: [[a, b]]", "a: x", "a: x, bee: x", "takes only one of a, b"),
        ("required_one_of: [[a, b]]", "b: x", "c: x", "needs one of a, b"),
        ("required_together: [[a, b]]", "a: x, b: x", "a: x", "needs all or none of a, b"),
        ("required_by: {a: b}", "b: x", "a: x", "has a, so it needs b"),
        ("required_if: [[c, usual, [a, b]]]", "c: x", "a: x", "has c=usual, so it needs a, b"),
        ("required_if: [[c, usual, [a, b], true]]", "a: x", "c: usual", "has c=usual, so it needs one of a, b"),
    ] {
        let options = "{a: {}, b: {aliases: [bee]}, c: {default: usual}}";
        let project = Project::with_tasks(&format!(
            "  - validate_argument_spec: {{argument_spec: {{o: {{type: dict, options: {options}, {rule}}}}}}}"
        ));
        project.run(&format!("run play.yml -e '{{o: {{{good}}}}}'")).expect(0, &[]);
        project.run(&format!("run play.yml -e '{{o: {{{bad}}}}}'")).expect(2, &[message]);
    }
}

#[test]
fn a_keyword_of_the_wrong_shape_refuses_the_playbook() {
    for (keyword, message) in [
        ("order: sideways", "`order` must be one of inventory,"),
        ("serial: [1, 10%, lots]", "`serial` must be a number, not 'lots'"),
        ("module_defaults: {cpoy: {mode: 1}}", "did you mean 'copy'?"),
        ("module_defaults: {copy: mode=1}", "a module's defaults must be a mapping"),
        ("tasks: [{ping: , notify: [a: b]}]", "`notify` must be text or a list of it"),
    ] {
        let project = Project::new(&[("play.yml", &format!("- hosts: a\n  {keyword}"))]);
        project.run("run play.yml").expect(4, &[message, "play.yml:2:"]).lacks("PLAY");
    }
}
