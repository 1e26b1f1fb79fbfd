//! `block`, `rescue` and `always`.

use super::harness::run;

#[test]
fn a_failure_goes_to_the_nearest_rescue_and_through_each_always() {
    for (block, steps, recap, status) in [
        (
            "block: [{command: body}], rescue: [{command: rescue}], always: [{command: always}]",
            "a:body a:always a:next",
            "a ok=3",
            0,
        ),
        (
            "block: [{command: body fails}, {command: rest}], rescue: [{command: rescue}], always: [{command: always}]",
            "a:body a:rescue a:always a:next",
            "a ok=3 rescued=1",
            0,
        ),
        ("block: [{command: body fails}], always: [{command: always}]", "a:body a:always", "a ok=1 failed=1", 2),
        (
            "block: [{command: body fails}], rescue: [{command: rescue fails}], always: [{command: always}]",
            "a:body a:rescue a:always",
            "a ok=1 failed=1 rescued=1",
            2,
        ),
        (
            "block: [{block: [{command: inner fails}], always: [{command: always}]}], rescue: [{command: rescue}]",
            "a:inner a:always a:rescue a:next",
            "a ok=3 rescued=1",
            0,
        ),
        (
            "block: [{command: body fails, ignore_errors: true}], rescue: [{command: rescue}]",
            "a:body a:next",
            "a ok=2 ignored=1",
            0,
        ),
        (
            "block: [{command: body vanishes}], rescue: [{command: rescue}], always: [{command: always}]",
            "a:body",
            "a unreachable=1",
            4,
        ),
    ] {
        let ran = run("a", &format!("tasks: [{{{block}}}, {{command: next}}]"));
        assert_eq!((ran.steps.as_str(), ran.recap[0].as_str(), ran.status), (steps, recap, status), "{block}");
    }
}

#[test]
fn the_others_wait_while_one_host_is_rescued() {
    let ran = run(
        "a,b",
        r#"tasks: [{block: [{command: "one {{ 'fails' if inventory_hostname == 'a' else '' }}"}, {command: two}],
                    rescue: [{command: "rescue-{{ ansible_failed_result.label }}"}]},
                   {command: next}]"#,
    );
    assert_eq!(ran.steps, "a:one b:one b:two a:rescue-one a:next b:next");
}
