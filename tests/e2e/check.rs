//! `hostwright check`.

use crate::project::Project;

/// `expected` has the place of each finding, and the start of its first line.
#[track_caller]
fn expect_findings(project: &Project, expected: &[&str]) {
    let ran = project.run("check play.yml");
    let lines: Vec<&str> = ran.text.lines().collect();
    let pairs = lines.windows(2).filter(|pair| pair[0].starts_with("error: ") || pair[0].starts_with("warning: "));
    let place =
        |line: &str| line.trim_start().trim_start_matches("--> ").rsplit_once(':').unwrap_or_default().0.to_owned();
    let found: Vec<String> = pairs.map(|pair| format!("{} {}", place(pair[1]), pair[0])).collect();
    let agree =
        found.len() == expected.len() && found.iter().zip(expected).all(|(found, start)| found.starts_with(start));
    assert!(agree, "{found:#?}");
    assert_eq!(ran.status, 4);
}

#[test]
fn finds_every_fault_in_one_pass_and_runs_nothing() {
    let project = Project::new(&[
        (
            "play.yml",
            "- hosts: web
  stratgy: free
  roles: [app, absent]
  tasks:
  - command: touch {{ playbook_dir }}/ran
  - file: {path: a, state: nowhere, recurse: maybe}
  - {ping: , notify: restart ap}
  - debug: {msg: \"{{ nobody }} {{ lookup('pipe', 'touch ran') | shout }}\"}
  - {ping: , when: 'a ==='}
  - {mine: }
  - {zypper: name=a}
  - include_tasks: 'setup-{{ ansible_os_family }}.yml'
  - include_tasks: gone.yml",
        ),
        ("setup-Debian.yml", "- {name: a, apt: {nmae: a}}"),
        ("setup-RedHat.yml", "- {name: a, ping: , with_itmes: []}"),
        ("roles/app/tasks/main.yml", "- template: {src: bad.j2, dest: a}\n- copy: {src: gone.txt, dest: a}"),
        ("roles/app/templates/bad.j2", "fine\n{% if %}"),
        ("roles/app/handlers/main.yml", "- {name: restart app, ping: }"),
        ("library/mine.py", ""),
        ("filter_plugins/loud.py", "def filters(): return {'shout': str.upper}"),
    ]);
    let expected = [
        "play.yml:7 warning: no handler is named 'restart ap'",
        "play.yml:8 warning: nothing defines the variable 'nobody'",
        "play.yml:11 warning: the module 'zypper' needs Ansible",
        "setup-Debian.yml:1 warning: apt has no argument 'nmae'",
        "setup-RedHat.yml:1 warning: no lookup named 'itmes'",
        "play.yml:2 error: 'stratgy' is not a keyword of a play",
        "play.yml:3 error: the role 'absent' was not found",
        "play.yml:6 error: 'state' of file must be one of",
        "play.yml:6 error: 'recurse' of file must be true or false",
        "play.yml:8 error: the filter 'shout' (filter_plugins/loud.py)",
        "play.yml:9 error: ",
        "play.yml:10 error: the module 'mine' (library/mine.py)",
        "play.yml:13 error: the file 'gone.yml' was not found",
        "roles/app/tasks/main.yml:2 error: could not find 'gone.txt'",
        "roles/app/templates/bad.j2:2 error: ",
    ];
    expect_findings(&project, &expected);
    assert!(!project.path("ran").exists());

    // With every role found, no unknown one can hold the handler.
    project.write("roles/absent/tasks/main.yml", "");
    project
        .run("check play.yml")
        .expect(4, &["error: no handler is named 'restart ap'", "did you mean 'restart app'?"]);
}

#[test]
fn looks_into_defaults_loops_and_included_templates() {
    let project = Project::new(&[
        (
            "play.yml",
            "- hosts: web
  module_defaults: {file: {mdoe: 1}}
  tasks:
  - package: {name: a, state: presnt}
  - {package: {name: a, enablerepo: b, stat: c}, when: ansible_pkg_mgr == 'dnf'}
  - {ping: , loop: things}
  - {ping: , loop: [1], loop_control: {loop_var: a b, label: '{{ 1 | shout }}'}}
  - set_fact: {a-b: 1}
  - {debug: {var: a ===}, when: [a: b]}
  - template: {src: outer.j2, dest: a}
  - include_vars: '{{ ansible_os_family }}.yml'
  - {include_vars: optional.yml, when: \"'optional.yml' is exists\"}
  - {block: [include_vars: tried.yml], rescue: [include_vars: needed.yml]}",
        ),
        ("vars/Debian.yml", "a: b: c"),
        ("templates/outer.j2", "{% from 'inner.j2' import a %}\n{%- include \"gone.j2\" -%}"),
        ("templates/inner.j2", "{% if %}"),
    ]);
    let expected = [
        "play.yml:5 warning: dnf has no argument 'stat'",
        "play.yml:7 warning: no filter named 'shout'",
        "play.yml:9 warning: ",
        "play.yml:9 warning: this condition is a mapping",
        "play.yml:12 warning: could not find 'optional.yml'",
        "play.yml:13 warning: could not find 'tried.yml'",
        "templates/outer.j2:2 warning: could not find 'gone.j2'",
        "vars/Debian.yml:1 warning: invalid YAML",
        "play.yml:2 error: file has no argument 'mdoe'",
        "play.yml:4 error: 'state' of apt must be one of",
        "play.yml:6 error: `loop` needs a list",
        "play.yml:7 error: 'a b'",
        "play.yml:8 error: 'a-b'",
        "play.yml:13 error: could not find 'needed.yml'",
        "templates/inner.j2:1 error: ",
    ];
    expect_findings(&project, &expected);
}

#[test]
fn looks_into_the_templates_of_k8s() {
    let project = Project::new(&[
        (
            "play.yml",
            "- hosts: localhost
  connection: local
  tasks:
  - k8s: {template: gone.j2}
  - k8s: {template: [bad.j2, {path: go.j2, variable_start_string: '[[', variable_end_string: ']]'}]}
  - k8s: {template: {path: lost.j2}}",
        ),
        ("templates/bad.j2", "fine\n{% if %}"),
        ("templates/go.j2", "{{ .Go }} [[ 1 ]]"),
    ]);
    let expected = [
        "play.yml:4 error: could not find 'gone.j2'",
        "play.yml:6 error: could not find 'lost.j2'",
        "templates/bad.j2:2 error: ",
    ];
    expect_findings(&project, &expected);
}

#[test]
fn a_broken_file_hides_no_other_finding_and_causes_none() {
    for part in ["defaults/main", "vars/main", "meta/main", "meta/argument_specs", "handlers/main"] {
        let broken = format!("roles/app/{part}.yml");
        let project = Project::new(&[
            ("play.yml", "- roles: [app]\n  vars_prompt: [a]"),
            ("roles/app/tasks/main.yml", "- {ping: {dta: 1}, notify: restart}"),
            (&broken, "a: b: c"),
        ]);
        let in_broken = format!("{broken}:1 error: invalid YAML");
        let mut errors = [
            "play.yml:1 error: this play has no `hosts`",
            "play.yml:2 error: a prompt must be",
            "roles/app/tasks/main.yml:1 error: ping has no argument 'dta'",
            &in_broken,
        ];
        errors.sort_unstable();
        expect_findings(&project, &[&["roles/app/tasks/main.yml:1 warning: no handler"], &errors[..]].concat());
    }
}

#[test]
fn finds_nothing_in_what_only_looks_wrong() {
    let project = Project::new(&[
        (
            "play.yml",
            "- hosts: '{{ target | default(\"web\") }}'
  vars: {unit: app, state: touch}
  module_defaults: {stat: {path: a}}
  handlers:
  - {name: 'restart {{ unit }}', ping: }
  tasks:
  - {stat: , register: seen, notify: restart app}
  - file: {path: '{{ seen.stat.path }}', state: '{{ state }}', mode: '{{ mode | default(omit) }}'}
  - copy: {src: '{{ omit }}', content: a, dest: '{{ from_group }}'}
  - {debug: {msg: '{{ maybe }}'}, when: maybe is defined}
  - {include_vars: '{{ item }}', with_first_found: ['{{ ansible_distribution }}.yml', other.yml]}
  - debug: {msg: '{{ from_file }} {% raw %}{{ .Go }}{% endraw %}'}
  - {include_tasks: '{{ step }}.yml', loop: [step], loop_control: {loop_var: step}}
  - include_role: {name: 'net/{{ unit }}', tasks_from: reset}
  - {copy: {src: there, dest: '{{ dotted }}'}, module_defaults: {copy: {remote_src: true}}}
  - {copy: {src: there, dest: a}, args: '{{ dotted }}'}
  - template: {src: outer.j2, dest: a}
  - debug: {var: nobody}
  - template: {src: go.j2, dest: a, variable_start_string: '{{ dotted }}', block_start_string: '{{ dotted }}'}
  - debug: {msg: '{{ unit | shout if \"shout\" is filter else unit }}'}
  - {ping: , notify: from a role}",
        ),
        ("host_vars/a.example.com", "dotted: 1"),
        ("templates/go.j2", "{{ dotted }} {{ .Go }}"),
        ("group_vars/README", "Here: one file: each"),
        (
            "templates/outer.j2",
            "{% set x = 1 %}{% include 'inner.j2' %}{# {% include 'a' %} #}{% include 'b' ignore missing %}",
        ),
        ("templates/inner.j2", "{{ x }}{% if false %}{% include 'outer.j2' %}{% endif %}"),
        ("group_vars/elsewhere.yml", "from_group: 1"),
        ("vars/Debian.yml", "from_file: 1"),
        ("step.yml", "- {include_tasks: step.yml, when: step == 'again'}"),
        ("roles/net/one/tasks/reset.yml", "- ping:"),
        ("roles/net/one/handlers/main.yml", "- {listen: from a role, ping: }"),
        ("roles/net/two/tasks/main.yml", "- ping:"),
    ]);
    assert_eq!(project.run("check play.yml").expect(0, &[]).text, "0 errors, 0 warnings\n");
}

#[test]
fn brackets_and_question_marks_in_a_files_name_are_no_wildcards() {
    let project = Project::new(&[
        (
            "play.yml",
            "- hosts: all
  vars_files: ['site[1].yml', 'what?.yml']
  tasks:
  - include_tasks: 'os[all]/{{ ansible_distribution }}.yml'
  - debug: {msg: '{{ first }} {{ second }} {{ third }}'}",
        ),
        ("site[1].yml", "first: 1"),
        ("what?.yml", "second: 2"),
        ("os[all]/Debian.yml", "- {name: Third, set_fact: {third: 3}}"),
        ("whats.yml", "not: [yaml"),
    ]);
    assert_eq!(project.run("check play.yml").expect(0, &[]).text, "0 errors, 0 warnings\n");
}

#[test]
fn a_task_that_may_never_run_gets_warnings_until_it_is_sure_to() {
    let tasks = "- community.general.pkgin: {name: a}
- {user: {name: a, login_class: b}, notify: nobody}
- template: {src: bad.j2, dest: '{{ broken }}'}
- copy: {src: gone, dest: a}
- include_tasks: gone.yml";
    let project = Project::new(&[
        ("other.yml", tasks),
        ("templates/bad.j2", "{% if %}"),
        ("group_vars/all.yml", "broken: '{{ 1 | shout }}'\nmaybe: '{{ wanted | default(omit) }}'"),
    ]);
    let check = |tasks: &str| {
        project.write("play.yml", &format!("[{{hosts: web, tasks: [{tasks}]}}]"));
        project.run("check play.yml")
    };
    for guarded in [
        "{include_tasks: other.yml, when: ansible_system == 'NetBSD'}",
        "{import_tasks: other.yml, when: false}",
        "{block: [include_tasks: other.yml], when: false}",
    ] {
        check(guarded).expect(0, &["0 errors, 7 warnings"]);
        check(&format!("{guarded}, include_tasks: other.yml")).expect(4, &["6 errors, 1 warning"]);
    }
    check("package: {name: a, enablerepo: b}, stat: {path: a, get_md5: '{{ maybe }}'}")
        .expect(0, &["stat has no argument 'get_md5'", "0 errors"]);
    check("stat: {path: a, get_md5: '{{ inventory_hostname }}'}").expect(4, &["1 error"]);
}

#[test]
fn slips_that_still_run_are_no_errors() {
    let drain = "{k8s_drain: {name: a, force: true, ignore_daemonsets: true}, when: false}";
    let project =
        Project::new(&[("play.yml", &format!("[{{hosts: localhost, connection: localhost, tasks: [{drain}]}}]"))]);
    project.run("check play.yml").expect(0, &["there is no connection 'localhost'", "0 errors, 1 warning"]);
    project.run("run play.yml").expect(0, &["ok=1"]);
}

#[test]
fn a_loop_that_may_be_empty_excuses_its_task_but_not_its_items() {
    let check = |repeat: &str| {
        let task = format!("  - {{ping: {{dta: 1}}, when: a ===, vars: {{some: []}}, {repeat}}}");
        Project::with_tasks(&task).run("check play.yml")
    };
    for repeat in ["loop: '{{ some }}'", "with_items: ['{{ some }}']", "with_fileglob: ['*.conf']"] {
        check(repeat).expect(0, &["0 errors, 2 warnings"]);
    }
    for repeat in ["loop: ['{{ some }}']", "with_items: [a, '{{ some }}']", "with_sequence: count=2"] {
        check(repeat).expect(4, &["1 error, 1 warning"]);
    }
    Project::with_tasks("  - {ping: , loop: '{{ [] | shout }}'}").run("check play.yml").expect(4, &["1 error"]);
}

#[test]
fn a_handler_is_as_sure_to_run_as_what_notifies_it() {
    let handlers = "[{name: broken, ping: {dta: 1}}, {name: relay, command: a, notify: broken}]";
    let (sure, unsure) = ((4, "1 error, 0 warnings"), (0, "0 errors, 1 warning"));
    for (task, (status, count)) in [
        ("{command: a, notify: broken}", sure),
        ("{command: a, notify: relay}", sure),
        ("{command: a, notify: relay, changed_when: true}", sure),
        ("{command: a}", unsure),
        ("{command: a, notify: relay, when: false}", unsure),
        ("{command: a, notify: nobody, changed_when: false}", (0, "0 errors, 2 warnings")),
        ("{systemd: {daemon_reload: true}, notify: nobody}", (0, "0 errors, 2 warnings")),
        ("{systemd: {unit: a, state: started}, notify: nobody}", (4, "1 error, 1 warning")),
    ] {
        let play = format!("[{{hosts: web, handlers: {handlers}, tasks: [{task}]}}]");
        Project::new(&[("play.yml", &play)]).run("check play.yml").expect(status, &[count]);
    }
}

#[test]
fn a_missing_plugin_is_reported_once() {
    let project = Project::with_tasks(&"  - debug: {msg: '{{ 1 | shout }}'}\n".repeat(3));
    project.run("check play.yml").expect(4, &["no filter named 'shout'", "1 error, 0 warnings"]);
}

#[test]
fn a_variable_that_a_later_default_or_a_macro_may_cover_is_not_missed() {
    let project = Project::with_tasks(
        "  - debug: {msg: '{{ first | default(second.key) | d(1) }} {{ first | default(needed) }}'}
  - debug: {msg: '{% macro line(value) %}{{ value | d }}{% endmacro %}{{ line(optional) }}{{ line(value=other) }}'}",
    );
    project.run("check play.yml").expect(0, &["nothing defines the variable 'needed'", "0 errors, 1 warning"]);
}

#[test]
fn words_after_an_imported_playbooks_name_are_dropped() {
    let project = Project::new(&[
        ("play.yml", "- import_playbook: other.yml colour=red"),
        ("other.yml", "[{hosts: localhost, gather_facts: false, tasks: [assert: {that: colour is undefined}]}]"),
    ]);
    project.run("check play.yml").expect(0, &["'colour=red' after a playbook's name has no effect"]);
    project.run("run play.yml").expect(0, &["ok=1"]);
}

#[test]
fn a_boolean_is_a_number_for_directory_mode_only() {
    let check =
        |name| Project::with_tasks(&format!("  - copy: {{content: a, dest: a, {name}: true}}")).run("check play.yml");
    check("directory_mode").expect(0, &["new folders get the mode 0001"]);
    check("mode").expect(4, &["'mode' of copy must be permissions"]);
}

#[test]
fn a_templated_name_leads_to_no_stray_file_outside_the_project() {
    let elsewhere = Project::new(&[("stray.yml", "stray: '{% broken'")]);
    let project = Project::with_tasks(&format!(
        "  - include_vars: '{}'\n  - include_vars: '{{{{ playbook_dir }}}}/own/{{{{ inventory_hostname }}}}.yml'",
        elsewhere.path("{{ inventory_hostname }}.yml").display()
    ));
    project.write("own/a.yml", "own: '{% broken'");
    project.run("check play.yml").expect(0, &["own/a.yml", "0 errors, 1 warning"]);
}
