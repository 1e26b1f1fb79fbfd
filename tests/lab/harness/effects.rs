//! What must hold of the effects in two `effects` reports, a preview's and its run's.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

fn parse(report: &str) -> Vec<Value> {
    let mut lines: Vec<Value> = report.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    // Hosts end a task in any order.
    lines.sort_by_key(|line| line["host"].to_string());
    lines
}

fn effects(line: &Value) -> &[Value] {
    line["effects"].as_array().unwrap()
}

/// Where a preview says `unknown`, the run may have further effects, or none. It must have those that were foreseen.
#[track_caller]
pub(super) fn assert_foreseen(preview: &str, run: &str) {
    let (mut preview, run) = (parse(preview), parse(run));

    let is_known = |effect: &Value| effect["kind"] != "unknown";
    assert!(preview.iter().flat_map(effects).any(is_known), "the preview foresees nothing: {preview:?}");
    let has_acted =
        |step: &Value| run.iter().any(|made| ["host", "task", "item"].iter().all(|key| made[key] == step[key]));
    preview.retain(|step| effects(step).iter().any(is_known) || has_acted(step));
    let agree = |foreseen: &Value, made: &Value| {
        if effects(foreseen).iter().all(is_known) {
            return foreseen == made;
        }
        effects(foreseen).iter().filter(|effect| is_known(effect)).all(|effect| effects(made).contains(effect))
    };
    let differing = preview.iter().zip(&run).filter(|(foreseen, made)| !agree(foreseen, made));
    let shown = Vec::from_iter(differing.map(|(foreseen, made)| format!("foreseen: {foreseen}\n    made: {made}")));
    assert!(
        shown.is_empty() && preview.len() == run.len(),
        "{} and {} tasks\n{}",
        preview.len(),
        run.len(),
        shown.join("\n")
    );
}

/// The listings are those of `Lab::files`. Each line of `by_programs` is a pattern, and then who writes there.
#[track_caller]
pub(super) fn assert_cover(run: &str, [before, after]: [&str; 2], by_programs: &str) {
    let lines = parse(run);
    let effects = Vec::from_iter(lines.iter().flat_map(effects));
    let is_named = |path: &str| {
        effects.iter().any(|effect| match (effect["of"].as_str(), effect["name"].as_str()) {
            (Some("file"), Some(name)) => {
                let is_backup =
                    effect["after"]["backup"] == "true" && path.starts_with(&format!("{name}.")) && path.ends_with('~');
                is_backup || Path::new(path).starts_with(name)
            }
            (Some("path"), Some(name)) => path == name,
            _ => false,
        })
    };
    let patterns = Vec::from_iter(by_programs.lines().filter_map(|line| line.split_whitespace().next()));
    let is_a_programs = |path: &str| patterns.iter().any(|pattern| hostwright_pyregex::fnmatch(pattern, path));
    let [before, after] = [before, after].map(|listing| BTreeSet::from_iter(listing.lines()));
    let changed = BTreeSet::from_iter(before.symmetric_difference(&after).map(|line| line.split_once('\t').unwrap().0));
    let uncovered = Vec::from_iter(changed.into_iter().filter(|path| !is_named(path) && !is_a_programs(path)));
    assert!(uncovered.is_empty(), "no effect names these:\n{}", uncovered.join("\n"));
}
