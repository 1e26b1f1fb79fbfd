//! When a run is over, its subjects are read once more. So what its own commands did to them is no later edit.

use hostwright_host::files::state;
use hostwright_proto::operation::Kind;
use hostwright_proto::{JournalEntry, Reading};

use super::readings::{self, Deputy, Key};
use super::recorded::{Recorded, Step};

pub(super) enum Ending {
    /// It has left everything as it found it.
    Forget,
    Add(Box<JournalEntry>),
    Leave,
}

/// One that is not `is_finished` has lost its session, and may go on in another.
pub(super) fn close(mut recorded: Recorded, is_finished: bool) -> Ending {
    if recorded.is_finished {
        return Ending::Leave;
    }
    let own = nix::unistd::geteuid().as_raw();
    let (mut after, mut live) = (Vec::new(), Vec::new());
    for (key, trace) in &recorded.subjects {
        // What is known of a task that was cut off stays as it is.
        let Some(left) = &trace.left else { continue };
        match key {
            Key::Path(path) if left.path.as_ref().is_some_and(|known| state::is_untouched(path, known)) => {}
            Key::Path(path) => {
                let now = readings::look(path, !readings::is_unread_file(left));
                after.extend(now.ok().filter(|now| !readings::is_same(now, left)));
            }
            Key::Live(uid, _) if *uid == own => live.push(left),
            Key::Live(..) => {}
        }
    }
    let read = Deputy::of(own).and_then(|deputy| deputy.look_live(&live)).unwrap_or_default();
    let is_news = |(now, left): &(Reading, &Reading)| now.unkept.is_empty() && !readings::is_same(now, left);
    after.extend(
        read.into_iter().zip(live).filter_map(|(now, left)| Some((now?, left))).filter(is_news).map(|(now, _)| now),
    );
    for reading in &after {
        recorded.subjects.entry(Key::of(reading, own)).and_modify(|trace| trace.left = Some(reading.clone()));
    }
    if is_finished && has_changed_nothing(&recorded) {
        return Ending::Forget;
    }
    Ending::Add(Box::new(JournalEntry { uid: own, after, ends: is_finished, ..JournalEntry::default() }))
}

fn has_changed_nothing(recorded: &Recorded) -> bool {
    let is_idle = |step: &Step| match recorded.operation.kind() {
        // A repair that was taken back is worth knowing of.
        Kind::Repair => step.has_ended && step.effects.is_empty(),
        Kind::Run | Kind::Undo => step.has_ended && step.repeats.is_empty() && step.irreversible().next().is_none(),
    };
    recorded.baselines.is_empty()
        && recorded.steps.iter().all(is_idle)
        && recorded.subjects.values().all(|trace| recorded.is_unchanged(trace))
}
