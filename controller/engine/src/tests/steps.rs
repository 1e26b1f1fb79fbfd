//! One task's conditions, loop and retries.

use super::harness::run;

#[test]
fn keywords_decide_what_is_executed_and_how_it_counts() {
    for (task, steps, events) in [
        ("command: t, when: false", "", &["a Skipped"][..]),
        ("command: t, delegate_to: b", "b:t", &["a Ok"]),
        ("command: t fails, failed_when: false", "a:t", &["a Ok"]),
        ("command: t, register: own, failed_when: own.label == 't'", "a:t", &["a Failed"]),
        ("command: {cmd: t, unknown: 1}", "", &["a Failed"]),
        ("command: t after a:never, timeout: 1", "", &["a Failed"]),
        ("command: t fails, retries: 2, delay: 0", "a:t a:t a:t", &["a has 2 left", "a has 1 left", "a Failed"]),
        ("command: t, register: own, until: own.attempts == 2, delay: 0", "a:t a:t", &["a has 3 left", "a Ok"]),
        ("command: '{{ item }}', loop: []", "", &["a Skipped"]),
        (
            "command: '{{ item }}', loop: [p fails, q, r], when: item != 'q'",
            "a:p a:r",
            &["a p fails Failed", "a q Skipped", "a r Ok", "a Failed"],
        ),
        (
            "command: '{{ item }}', loop: [p, q, r], loop_control: {break_when: item == 'q'}",
            "a:p a:q",
            &["a p Ok", "a q Ok", "a Ok"],
        ),
    ] {
        let ran = run("a", &format!("tasks: [{{{task}}}]"));
        assert_eq!(ran.steps, steps, "{task}");
        assert_eq!(ran.events[2..], *events, "{task}");
    }
}
