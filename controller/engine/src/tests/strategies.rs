//! The order in which hosts take their tasks.

use hostwright_common::config::{Config, Setting};

use super::harness::{run, run_with};

#[test]
fn linear_waits_for_every_host_and_reports_as_each_ends() {
    let ran = run(
        "a,b",
        r#"tasks: [{name: first, command: "one {{ 'after b:one' if inventory_hostname == 'a' else '' }}"},
                   {name: second, command: two changes}]"#,
    );
    assert_eq!(ran.steps, "b:one a:one a:two b:two");
    assert_eq!(ran.events, ["play test", "task first", "b Ok", "a Ok", "task second", "a Ok", "b Ok"]);
    assert_eq!(ran.recap, ["a ok=2 changed=1", "b ok=2 changed=1"]);
    assert_eq!(ran.status, 0);
}

#[test]
fn free_lets_a_host_run_ahead() {
    let ran = run(
        "a,b",
        r#"strategy: free,
           tasks: [{command: "one {{ 'after b:two' if inventory_hostname == 'a' else '' }}"}, {command: two}]"#,
    );
    assert_eq!(ran.steps, "b:one b:two a:one a:two");
}

#[test]
fn only_host_pinned_keeps_a_fork_for_its_host() {
    for (strategy, expected) in [
        ("linear", "a:one b:one a:two b:two"),
        ("free", "a:one b:one a:two b:two"),
        ("host_pinned", "a:one a:two b:one b:two"),
    ] {
        let mut config = Config::default();
        config.set(Setting::Forks, Some(1));
        let play = format!("strategy: {strategy}, tasks: [{{command: one}}, {{command: two}}]");
        assert_eq!(run_with("a,b", &play, config, None).steps, expected, "{strategy}");
    }
}

#[test]
fn a_throttle_under_free_gives_each_host_its_turn_in_order() {
    let ran = run("a,b,c,d", "strategy: free, tasks: [{command: one, throttle: 1}]");
    assert_eq!(ran.steps, "a:one b:one c:one d:one");
}

#[test]
fn serial_and_order_make_the_batches() {
    for (keywords, expected, batches) in [
        ("serial: 2", "a:x b:x a:y b:y c:x d:x c:y d:y", 2),
        ("serial: [1, 100%]", "a:x a:y b:x c:x d:x b:y c:y d:y", 2),
        ("serial: 75%", "a:x b:x c:x a:y b:y c:y d:x d:y", 2),
        ("serial: 1, order: reverse_sorted", "d:x d:y c:x c:y b:x b:y a:x a:y", 4),
    ] {
        let ran = run("a,b,c,d", &format!("{keywords}, tasks: [{{command: 'x'}}, {{command: 'y'}}]"));
        assert_eq!(ran.steps, expected, "{keywords}");
        assert_eq!(ran.events.iter().filter(|event| *event == "play test").count(), batches, "{keywords}");
    }
}

#[test]
fn run_once_runs_once_in_each_batch_and_shares_its_result() {
    let ran = run(
        "a,b,c",
        r#"serial: 2, tasks: [{command: "{{ inventory_hostname }}", run_once: true, register: first},
                              {command: "saw-{{ first.label }}"}]"#,
    );
    assert_eq!(ran.steps, "a:a a:saw-a b:saw-a c:c c:saw-c");
}

#[test]
fn the_lists_of_hosts_follow_each_loss_and_each_batch() {
    let show = r#"{command: "{{ ansible_play_hosts | join }}/{{ ansible_play_batch | join }}"}"#;
    for (leaves, expected) in [
        // A host that has only ended its batch counts again in the next.
        ("meta: end_host", "a:abcd/ab b:abcd/ab b:bcd/b c:abcd/cd d:abcd/cd c:abcd/cd d:abcd/cd"),
        ("command: '{{ nothing }}'", "a:abcd/ab b:abcd/ab b:bcd/b c:bcd/cd d:bcd/cd c:bcd/cd d:bcd/cd"),
    ] {
        let tasks = format!("tasks: [{show}, {{{leaves}, when: inventory_hostname == 'a'}}, {show}]");
        assert_eq!(run("a,b,c,d", &format!("serial: 2, {tasks}")).steps, expected, "{leaves}");
    }
}

#[test]
fn meta_ends_a_host_a_batch_or_the_play() {
    for (action, expected) in [
        ("end_host", "a:one b:one b:two c:one c:two"),
        ("end_batch", "a:one b:one c:one c:two"),
        ("end_play", "a:one b:one"),
    ] {
        let meta = format!("{{meta: {action}, when: inventory_hostname == 'a'}}");
        let ran = run("a,b,c", &format!("serial: 2, tasks: [{{command: one}}, {meta}, {{command: two}}]"));
        assert_eq!((ran.steps.as_str(), ran.status), (expected, 0), "{action}");
    }
}
