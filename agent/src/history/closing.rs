//! When a run is over, its subjects are read once more. So what its own programs did to them is no later edit.
//!
//! What anybody else has written meanwhile, such as a service that the run started, stays an edit.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use hostwright_host::claim::Claim;
use hostwright_host::files::state;
use hostwright_proto::operation::Kind;
use hostwright_proto::{JournalEntry, Reading};

use super::readings::{self, Deputy, Key};
use super::recorded::{Recorded, Step};
use crate::heal::claims;

/// In milliseconds. A file's time can be this far behind the clock.
const CLOCK_TICK: i64 = 10;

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
                let now = now.ok().filter(|now| !readings::is_same(now, left));
                after.extend(now.filter(|now| !has_new_content(now, left) || is_the_runs_work(&recorded, path, left)));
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

fn has_new_content(now: &Reading, left: &Reading) -> bool {
    now.path.as_ref().is_some_and(|now| !left.path.as_ref().is_some_and(|left| state::has_same_content(now, left)))
}

/// Whether the path was last written while a program of the run's was at work that had reason to.
fn is_the_runs_work(recorded: &Recorded, path: &Path, left: &Reading) -> bool {
    let Ok(found) = path.symlink_metadata() else { return false };
    let written = found.ctime().saturating_mul(1000) + found.ctime_nsec() / 1_000_000;
    // An empty file is usually made for a service to fill.
    let was_empty = readings::is_empty_file(left);
    let names_it = |named: &Path| named == path || (!was_empty && path.starts_with(named) && named.iter().count() > 2);
    let had_reason = |step: &Step| {
        if step.doing.is_command {
            return step.claims.iter().filter_map(claims::path_of).any(|named| names_it(Path::new(named)));
        }
        let has_own_files = |claim: &Claim| matches!(claim, Claim::Package(_) | Claim::User(_) | Claim::Group(_));
        let mut subjects = step.notes.iter().filter_map(|note| readings::claim(&note.before));
        subjects.any(has_own_files) || (!was_empty && step.irreversible().next().is_some())
    };
    recorded
        .steps
        .iter()
        .any(|step| (step.period.0 - CLOCK_TICK..=step.period.1).contains(&written) && had_reason(step))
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
