//! When handlers run, and what becomes of them after a failure.

use super::harness::run;

const HANDLERS: &str = "handlers: [{name: first, command: first},
                                   {name: second, command: second, listen: topic},
                                   {name: chain, command: chain changes, notify: last},
                                   {name: last, command: last, listen: topic}]";

#[test]
fn each_runs_once_after_a_change_in_the_order_written() {
    for (tasks, expected) in [
        ("tasks: [{command: t, notify: first}]", "a:t"),
        (
            "tasks: [{command: t changes, notify: [second, first]}, {command: u changes, notify: first}]",
            "a:t a:u a:first a:second",
        ),
        ("tasks: [{command: t changes, notify: topic}]", "a:t a:second a:last"),
        ("tasks: [{command: t changes, notify: chain}]", "a:t a:chain a:last"),
        ("tasks: [{command: t changes, notify: first, changed_when: false}]", "a:t"),
        (
            "tasks: [{command: t changes, notify: first}, {meta: flush_handlers}, {command: u changes, notify: first}]",
            "a:t a:first a:u a:first",
        ),
        ("pre_tasks: [{command: t changes, notify: first}], tasks: [{command: u}]", "a:t a:first a:u"),
    ] {
        assert_eq!(run("a", &format!("{tasks}, {HANDLERS}")).steps, expected, "{tasks}");
    }
}

#[test]
fn only_the_hosts_that_changed_run_them() {
    let task = r#"{command: "t {{ 'changes' if inventory_hostname == 'b' else '' }}", notify: first}"#;
    assert_eq!(run("a,b", &format!("tasks: [{task}], {HANDLERS}")).steps, "a:t b:t b:first");
}

#[test]
fn a_failed_host_runs_them_only_if_they_are_forced() {
    let play = format!("tasks: [{{command: t changes, notify: first}}, {{command: u fails}}], {HANDLERS}");
    let dropped = run("a", &play);
    assert_eq!((dropped.steps.as_str(), dropped.status), ("a:t a:u", 2));
    assert_eq!(dropped.recap, ["a ok=1 changed=1 failed=1", "first did not run on a"]);
    let forced = run("a", &format!("force_handlers: true, {play}"));
    assert_eq!((forced.steps.as_str(), forced.status), ("a:t a:u a:first", 2));
    assert_eq!(forced.recap, ["a ok=2 changed=1 failed=1"]);
}

#[test]
fn an_unknown_name_ends_the_run() {
    let ran = run("a", &format!("tasks: [{{command: t changes, notify: nobody}}, {{command: u}}], {HANDLERS}"));
    assert_eq!((ran.steps.as_str(), ran.status), ("a:t", 1));
}
