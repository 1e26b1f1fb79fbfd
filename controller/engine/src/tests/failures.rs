//! What some hosts' failure means for the others.

use super::harness::run;

#[test]
fn thresholds_stop_the_play() {
    for (keywords, failing, expected, is_aborted) in [
        ("strategy: linear", "a", "a:1 b:1 c:1 d:1 b:2 c:2 d:2", false),
        ("any_errors_fatal: true", "a", "a:1 b:1 c:1 d:1", false),
        ("max_fail_percentage: 25", "a", "a:1 b:1 c:1 d:1 b:2 c:2 d:2", false),
        ("max_fail_percentage: 25", "ab", "a:1 b:1 c:1 d:1", true),
        ("max_fail_percentage: 0, serial: 2", "b", "a:1 b:1", true),
        ("serial: 2", "a", "a:1 b:1 b:2 c:1 d:1 c:2 d:2", false),
        ("serial: 2", "ab", "a:1 b:1", false),
    ] {
        let first = format!("1 {{{{ 'fails' if inventory_hostname in '{failing}' else '' }}}}");
        let ran = run("a,b,c,d", &format!(r#"{keywords}, tasks: [{{command: "{first}"}}, {{command: "2"}}]"#));
        assert_eq!((ran.steps.as_str(), ran.status), (expected, 2), "{keywords}, {failing}");
        assert_eq!(ran.events.contains(&"no hosts left".into()), is_aborted, "{keywords}, {failing}");
    }
}

#[test]
fn a_fatal_error_takes_every_host_to_the_rescue() {
    let ran = run(
        "a,b",
        r#"any_errors_fatal: true,
           tasks: [{block: [{command: "one {{ 'fails' if inventory_hostname == 'a' else '' }}"}, {command: two}],
                    rescue: [{command: rescue}]}]"#,
    );
    assert_eq!((ran.steps.as_str(), ran.status), ("a:one b:one a:rescue b:rescue", 0));
}

#[test]
fn an_unreachable_host_drops_out_unless_that_is_ignored() {
    for (is_ignored, expected, status) in [(false, "a:one b:one b:two-1", 4), (true, "a:one b:one a:two-2 b:two-2", 0)]
    {
        let tasks = r#"tasks: [{command: "one {{ 'vanishes' if inventory_hostname == 'a' else '' }}"},
                               {command: "two-{{ ansible_play_hosts | length }}"}]"#;
        let ran = run("a,b", &format!("ignore_unreachable: {is_ignored}, {tasks}"));
        assert_eq!((ran.steps.as_str(), ran.status), (expected, status));
    }
}
