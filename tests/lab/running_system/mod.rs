//! Hosts whose files and running system disagree. Each test takes one host through a list of cases.

mod containerd;
mod mounts;
mod packages;
mod settings;
mod units;

use serde_json::json;

use crate::harness::Lab;

/// How a task should end, with some words of its warning or its failure.
#[derive(Clone, Copy, Debug)]
enum Ends {
    Unchanged,
    /// And it is unchanged when it is run again.
    Changed,
    /// For a task that acts each time, or cannot be repeated.
    ChangedOnce,
    Warns(&'static str),
    Fails(&'static str),
}

/// A script that prepares the host, a task in YAML, how that ends, and a script that must succeed afterwards.
type Case<'a> = (&'a str, &'a str, Ends, &'a str);

/// `set -e` passes over a command after `!`.
const PRELUDE: &str = r#"set -e; not() { if "$@"; then echo "unexpected: $*" >&2; return 1; fi; }"#;

/// Runs the cases in order as one play on `h1`, and gives what the cases' own tasks printed. `functions` are for their
/// scripts.
#[track_caller]
fn check(lab: &Lab, functions: &str, cases: &[Case]) -> String {
    lab.put_text("h1", &format!("{PRELUDE}\n{functions}"), "/root/functions");
    let mut play = String::from("- hosts: all\n  gather_facts: false\n  ignore_errors: true\n  tasks:\n");
    for (number, (before, task, ends, after)) in cases.iter().enumerate() {
        let script = |text: &str| {
            let cmd = format!(". /root/functions; set -x\n{text}");
            (!text.is_empty()).then(|| format!("shell: {}", json!({ "cmd": cmd, "executable": "/bin/bash" })))
        };
        let again = matches!(ends, Ends::Changed).then(|| task.to_string());
        let steps =
            [("before", script(before)), ("task", Some(task.to_string())), ("again", again), ("after", script(after))];
        for (step, text) in steps {
            play.extend(text.map(|text| format!("    - {{name: {number} {step}, {text}}}\n")));
        }
    }
    let output = lab.play(&play, [("h1", "")]).args(&["-v", "--diff"]).finish().expect(0, &[]).output;

    let (mut wrong, mut printed) = (Vec::new(), String::new());
    for section in output.split("\nTASK [").skip(1) {
        let (number, step) = section.split_once(']').unwrap().0.split_once(' ').unwrap();
        let (_, task, ends, _) = cases[number.parse::<usize>().unwrap()];
        let is = |ending: &str| section.contains(&format!("\n{ending}: [h1]"));
        let is_right = match (step, ends) {
            ("before" | "after", _) | ("task", Ends::Changed | Ends::ChangedOnce) => is("changed"),
            ("again", _) | (_, Ends::Unchanged) => is("ok"),
            (_, Ends::Warns(words)) => !is("fatal") && section.contains(words),
            (_, Ends::Fails(words)) => is("fatal") && section.split("\nresult: ").next().unwrap().contains(words),
            _ => false,
        };
        if !is_right {
            wrong.push(format!("{task}\nshould end as {ends:?}, but in step [{section}"));
        }
        if step == "task" || step == "again" {
            printed.push_str(section);
        }
    }
    assert!(output.contains(&format!("TASK [{} task]", cases.len() - 1)), "{output}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    printed
}
