//! The order in which an operation is taken back. It follows from the journal alone, so a second attempt has the same.

use hostwright_host::claim::Claim;
use hostwright_host::files::node::Kind;

use crate::history::readings;
use crate::history::recorded::{Note, Recorded, Step};

/// Notes of one task that are set back together. They are all of paths, or none is.
pub(super) struct Stage<'r> {
    pub(super) step: &'r Step,
    /// The last change first.
    pub(super) moves: Vec<Move<'r>>,
}

pub(super) struct Move<'r> {
    pub(super) note: &'r Note,
    /// It leads to how the subject was before the operation, and not just to a state on the way there.
    pub(super) is_final: bool,
}

impl Stage<'_> {
    pub(super) fn is_of_paths(&self) -> bool {
        self.moves.first().is_some_and(|first| first.note.key.path().is_some())
    }
}

pub(super) fn stages(recorded: &Recorded) -> Vec<Stage<'_>> {
    let mut stages = Vec::new();
    for (index, step) in recorded.steps.iter().enumerate().rev() {
        let first = stages.len();
        for note in step.notes.iter().rev().filter(|note| note.before.unkept.is_empty()) {
            let places = recorded.subjects.get(&note.key).map_or(&[][..], |trace| &trace.notes);
            let earlier = places.iter().rfind(|(other, _)| *other < index && !recorded.steps[*other].is_overview());
            let earlier = earlier.map(|(other, place)| &recorded.steps[*other].notes[*place]);
            if earlier.is_some_and(|earlier| is_covered(note, earlier)) {
                continue;
            }
            let next = Move { note, is_final: places.first().is_some_and(|(other, _)| *other == index) };
            match stages[first..].last_mut() {
                Some(stage) if Stage::is_of_paths(stage) == note.key.path().is_some() => stage.moves.push(next),
                _ => stages.push(Stage { step, moves: vec![next] }),
            }
        }
    }
    stages
}

/// Whether the undo may go straight to the earlier note, since nothing in between can hang on this one.
fn is_covered(note: &Note, earlier: &Note) -> bool {
    let follows = earlier.after.as_ref().is_some_and(|after| readings::is_same(after, &note.before));
    let is_plain = match readings::claim(&note.before) {
        Some(Claim::Package(_)) => !note.before.properties.is_empty(),
        _ => readings::kind(&note.before) == Some(Kind::File) && !readings::is_unread_file(&earlier.before),
    };
    follows && is_plain && earlier.before.unkept.is_empty()
}
