//! What a run prints, and what it keeps to itself.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::project::{PROGRAM, Project};

#[test]
fn a_failure_shows_its_source_its_stderr_and_the_handlers_it_left() {
    let project = Project::with_tasks(
        "  - {name: Configure, copy: {content: \"new\\n\", dest: conf}, notify: restart}
  - name: Break
    shell: printf 'one\\ntwo \\033[2J' >&2; exit 3
  handlers:
  - {name: restart, ping: }",
    );
    project.write("conf", "old\n");
    project.run("run play.yml --diff").expect(
        2,
        &[
            "@@ -1 +1 @@\n-old\n+new\n\nchanged: [a]\n",
            "TASK [Break]\nfatal: [a]: FAILED! => ",
            " --> play.yml:5:5\n5 |   - name: Break\n",
            "rc: 3\nstderr:\n    one\n    two \\x1b[2J\n",
            "a                          : ok=1    changed=1    unreachable=0    failed=1    skipped=0    rescued=0    ignored=0\n",
            "did not run, and another run will not notify them again:\n  restart: a\n",
        ],
    );
}

#[test]
fn no_log_hides_values_but_names_the_kind_of_error() {
    let project = Project::with_tasks(
        "  - no_log: true
    ignore_errors: true
    block:
    - {shell: 'echo {{ item }}; exit 3', loop: [canary]}
    - {copy: {content: canary, dest: file}}
    - {debug: {msg: 'canary {{ nothing }}'}}
    - {debug: {msg: canary}}
    - {file: {path: a, state: canary}}
    - {include_tasks: empty.yml, loop: [canary]}",
    );
    project.write("empty.yml", "");
    project
        .write("absent.yml", "- {hosts: a, gather_facts: false, tasks: [{include_tasks: '{{ name }}', no_log: true}]}");
    project.run("run absent.yml -v -e name=canary").expect(2, &["no_log hides"]).lacks("canary");
    let kinds = ["the command's exit status was 3", "a variable is undefined", "an argument or a template is wrong"];
    project.run("run play.yml -vvvv --diff --live").expect(0, &kinds).lacks("canary");
}

#[test]
fn live_output_arrives_while_the_command_runs() {
    let project = Project::with_tasks("  - {shell: 'echo early; until [ -e seen ]; do sleep 0.02; done', timeout: 60}");
    let mut run = project.command(PROGRAM, "run play.yml --live").stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(run.stdout.take().unwrap()).lines().any(|line| line.unwrap() == "[a] early"));
    project.write("seen", "");
    // The pipe has been closed since, which must not stop the run either.
    assert!(run.wait().unwrap().success());
}

#[test]
fn a_terminal_gets_colour_and_a_progress_line() {
    let project = Project::with_tasks("  - {shell: 'until grep -q waiting screen; do sleep 0.02; done', timeout: 60}");
    let on_terminal = |variables: &str| project.shell(&format!("{variables} script -qefc \"$H run play.yml\" screen"));
    on_terminal("").expect(0, &["\x1b[33mchanged: [a]", " s for 1: a"]);
    on_terminal("NO_COLOR=1").expect(0, &["changed: [a]"]).lacks("\x1b[33m");
    project.run("run play.yml").expect(0, &[]).lacks("\x1b");
}

#[test]
fn a_password_variable_is_masked_before_it_is_used() {
    let project = Project::with_tasks("  - debug: {msg: '{{ ansible_password }} {{ ansible_become_pass }}'}");
    project.write("host_vars/a.yml", "ansible_password: canary-one");
    // The option is cut short, as Ansible allows.
    project.run("run play.yml --extra-var ansible_become_pass=canary-two").expect(0, &["******** ********"]);
}

#[test]
fn the_debug_log_has_spans_and_no_secret() {
    let project = Project::with_tasks(
        "  - {name: 'Greet {{ ansible_password }}', command: 'echo {{ ansible_password }} unmasked-argument'}",
    );
    let log_of = |setting: &str, options: &str| {
        let run =
            format!("{setting} $H run play.yml -e ansible_password=canary-word {options} 2>log >/dev/null; cat log");
        project.shell(&run)
    };
    let lines = [
        "task{name=Greet ********}:host{name=a}: hostwright_engine::step: executing module=ansible.builtin.command",
        "play{name=",
        "connection{transport=local to=localhost}: hostwright_transport: connected",
        "finished status=Ok changed=true",
        "hostwright_host::program: starting program=",
    ];
    for (setting, options) in [("", "-vvvv"), ("HOSTWRIGHT_LOG=hostwright=debug", ""), ("HOSTWRIGHT_LOG=trace", "")] {
        log_of(setting, options).expect(0, &lines).lacks("canary").lacks("unmasked-argument");
    }
    log_of("HOSTWRIGHT_LOG=hostwright_transport=debug", "-vvvv").expect(0, &["connected"]).lacks("executing");
    assert_eq!(log_of("", "-vvv").text, "");
    project.shell("HOSTWRIGHT_LOG=hostwright=loud $H run play.yml").expect(5, &["HOSTWRIGHT_LOG: "]);
}
