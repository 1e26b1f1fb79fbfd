//! A host's state as the system's own tools see it, and the runs and undos that lead from one such state to another.

use std::collections::BTreeSet;

use crate::harness::{Finished, Lab};

const SCRIPT: &str = include_str!("snapshot.sh");

pub(crate) struct Snapshot(BTreeSet<String>);

impl Snapshot {
    pub(super) fn of(lab: &Lab) -> Self {
        Self::with(lab, "h1", &[])
    }

    /// With the files of further folders.
    pub(crate) fn with(lab: &Lab, host: &str, folders: &[&str]) -> Self {
        let listed = lab.hosts(&[&["exec", host, "sh", "-c", SCRIPT, "-"], folders].concat());
        Self(listed.lines().map(Into::into).collect())
    }

    /// The lines that only this has, after a `-`, and those that only the other has, after a `+`.
    pub(crate) fn differences(&self, other: &Self) -> Vec<String> {
        let sign = |line: &String| if self.0.contains(line) { '-' } else { '+' };
        self.0.symmetric_difference(&other.0).map(|line| format!("{} {line}", sign(line))).collect()
    }

    /// Checks that `h1` is in this state again after a command.
    #[track_caller]
    pub(super) fn assert_is_back(&self, lab: &Lab, after: &Finished) {
        let differences = self.differences(&Self::of(lab));
        assert!(differences.is_empty(), "the host is not as it was:\n{}\n{}", differences.join("\n"), after.output);
    }
}

/// Runs a play on `h1` with a history. `body` is the play's keywords, in flow style.
pub(super) fn run(lab: &Lab, body: &str) -> Finished {
    let play = format!("[{{hosts: all, gather_facts: false, {body}}}]");
    lab.play(&play, [("h1", "")]).args(&["--history"]).finish()
}

/// Takes back the newest run or undo, unless the flags name another.
pub(super) fn undo(lab: &Lab, flags: &[&str]) -> Finished {
    lab.command(&["undo", "-i", "hosts.ini", "h1"]).args(flags).finish()
}

/// Runs the tasks, undoes them, undoes the undo, and undoes that. Each time the host must be as it was.
#[track_caller]
pub(super) fn assert_goes_both_ways(lab: &Lab, tasks: &[&str]) {
    let earlier = Snapshot::of(lab);
    let ran = run(lab, &format!("tasks: [{}]", tasks.join(",\n")));
    ran.assert_recap(&["h1"], &format!("ok={0} changed={0}", tasks.len()));
    let later = Snapshot::of(lab);
    assert!(!earlier.differences(&later).is_empty(), "the snapshot misses these tasks");
    for state in [&earlier, &later, &earlier] {
        let undone = undo(lab, &[]).expect(0, &[]);
        assert!(!undone.output.contains("cannot be reversed"), "{}", undone.output);
        state.assert_is_back(lab, &undone);
    }
}
