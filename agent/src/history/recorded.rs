//! An operation as its journal has it: its steps, and what has become of each subject.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use hostwright_proto::effect::Reversal;
use hostwright_proto::{BaselineChange, Claim, Doing, Effect, JournalEntry, Operation, Reading, Task};

use super::readings::{self, Key};
use super::store::Filed;

/// The key of the step in which an undo notes all that it is going to change, before it changes any of it.
pub(super) const OVERVIEW: &str = "\0overview";

#[derive(Default)]
pub(crate) struct Recorded {
    pub(crate) operation: Operation,
    pub(crate) began: i64,
    pub(crate) ended: i64,
    pub(crate) steps: Vec<Step>,
    pub(crate) subjects: BTreeMap<Key, Trace>,
    pub(crate) baselines: Vec<BaselineChange>,
    pub(crate) is_finished: bool,
    /// Of an undo: its last attempt has failed, and how many of its moves are made.
    pub(crate) has_failed: bool,
    pub(crate) progress: usize,
}

#[derive(Default)]
pub(crate) struct Step {
    pub(crate) uid: u32,
    pub(crate) doing: Doing,
    /// In the order of the changes.
    pub(crate) notes: Vec<Note>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) repeats: Vec<Task>,
    pub(crate) claims: Vec<Claim>,
    /// When its task began and ended.
    pub(crate) period: (i64, i64),
    pub(crate) has_ended: bool,
    pub(crate) failed: bool,
}

pub(crate) struct Note {
    pub(crate) key: Key,
    pub(crate) before: Reading,
    /// None if the task was cut off.
    pub(crate) after: Option<Reading>,
}

/// One subject's way through the operation.
#[derive(Default)]
pub(crate) struct Trace {
    /// The step and the place in it of each of its notes. There is at least one.
    pub(crate) notes: Vec<(usize, usize)>,
    /// How it was last seen. None if the operation was cut off while it changed it.
    pub(crate) left: Option<Reading>,
}

impl Step {
    pub(crate) fn is_overview(&self) -> bool {
        self.doing.key == OVERVIEW
    }

    pub(crate) fn irreversible(&self) -> impl Iterator<Item = &Effect> {
        self.effects.iter().filter(|effect| effect.reversal() == Reversal::Impossible)
    }
}

impl Recorded {
    pub(super) fn read(filed: &Filed) -> io::Result<Self> {
        Ok(Self::filed_as(filed, filed.entries()?))
    }

    /// As if the tasks that were delegated to this host had noted nothing.
    pub(super) fn read_without_delegated(filed: &Filed) -> io::Result<Self> {
        let (mut entries, mut delegated) = (filed.entries()?, BTreeSet::new());
        for entry in &mut entries {
            if entry.doing.as_ref().is_some_and(|doing| doing.is_delegated) {
                delegated.insert(entry.step);
            }
            if delegated.contains(&entry.step) {
                (entry.before, entry.after, entry.repeats) = Default::default();
            }
        }
        Ok(Self::filed_as(filed, entries))
    }

    fn filed_as(filed: &Filed, entries: Vec<JournalEntry>) -> Self {
        let mut recorded = Self::of(entries);
        recorded.operation.id.clone_from(&filed.id);
        recorded
    }

    pub(crate) fn of(entries: Vec<JournalEntry>) -> Self {
        let (mut recorded, mut steps) = (Self::default(), BTreeMap::new());
        for mut entry in entries {
            recorded.ended = recorded.ended.max(entry.time);
            if let Some(operation) = entry.operation.take() {
                (recorded.operation, recorded.began) = (operation, entry.time);
            } else if let Some(change) = entry.baseline.take() {
                recorded.baselines.push(change);
            } else if entry.progress > 0 {
                recorded.progress = entry.progress as usize;
            } else if entry.step == 0 {
                (recorded.is_finished, recorded.has_failed) = (entry.ends, entry.failed);
                recorded.add_after(entry.after, entry.uid, None);
            } else {
                let count = recorded.steps.len();
                let step = *steps.entry((entry.step, entry.uid)).or_insert(count);
                if step == count {
                    recorded.steps.push(Step { uid: entry.uid, ..Step::default() });
                    recorded.is_finished = false;
                }
                recorded.add_to_step(step, entry);
            }
        }
        recorded
    }

    fn add_to_step(&mut self, index: usize, entry: JournalEntry) {
        let step = &mut self.steps[index];
        if let Some(doing) = entry.doing {
            step.doing = doing;
        }
        if entry.ends || !entry.repeats.is_empty() {
            step.repeats = entry.repeats;
        }
        if entry.ends || !entry.effects.is_empty() {
            (step.effects, step.claims) = (entry.effects, entry.claims);
            (step.has_ended, step.failed, step.period) = (entry.ends, entry.failed, (entry.began, entry.time));
        }
        for before in entry.before {
            let key = Key::of(&before, entry.uid);
            let trace = self.subjects.entry(key.clone()).or_default();
            trace.left = None;
            match trace.notes.iter().rfind(|(own, _)| *own == index) {
                // The task has come to need more of it, such as its content.
                Some((_, place)) => step.notes[*place].before = before,
                None => {
                    trace.notes.push((index, step.notes.len()));
                    step.notes.push(Note { key, before, after: None });
                }
            }
        }
        self.add_after(entry.after, entry.uid, Some(index));
    }

    fn add_after(&mut self, readings: Vec<Reading>, uid: u32, step: Option<usize>) {
        for mut after in readings {
            let Some(trace) = self.subjects.get_mut(&Key::of(&after, uid)) else { continue };
            if let Some((step, place)) = trace.notes.iter().rfind(|(own, _)| Some(*own) == step) {
                self.steps[*step].notes[*place].after = Some(after.clone());
            }
            // A change of attributes leaves the content that an earlier task wrote.
            let is_unread = readings::is_unread_file(&after);
            let mut earlier = trace.notes.iter().rev().flat_map(|(step, place)| &self.steps[*step].notes[*place].after);
            if is_unread && let Some(hashed) = earlier.find(|reading| !readings::is_unread_file(reading)) {
                let state = after.path.get_or_insert_default();
                (state.sha256, state.stamp) = (hashed.path.clone().unwrap_or_default().sha256, 0);
            }
            trace.left = Some(after);
        }
    }

    /// How many hosts its tasks let work at once, or 0 for all.
    pub(crate) fn at_once(&self) -> u32 {
        self.steps.iter().map(|step| step.doing.at_once).filter(|limit| *limit > 0).min().unwrap_or(0)
    }

    pub(crate) fn notes<'r>(&'r self, trace: &'r Trace) -> impl DoubleEndedIterator<Item = &'r Note> {
        trace.notes.iter().map(|(step, place)| &self.steps[*step].notes[*place])
    }

    /// The step that first changed it.
    pub(crate) fn first_step(&self, trace: &Trace) -> &Step {
        &self.steps[trace.notes[0].0]
    }

    /// How it was before the operation.
    pub(crate) fn original(&self, trace: &Trace) -> Reading {
        let mut original = self.first_step(trace).notes[trace.notes[0].1].before.clone();
        // If only its attributes were at stake at first, a later note has its content.
        let later = self.notes(trace).map(|note| &note.before).find(|before| !readings::is_unread_file(before));
        if readings::is_unread_file(&original)
            && let Some(later) = later
        {
            original.path.get_or_insert_default().sha256 = later.path.clone().unwrap_or_default().sha256;
        }
        original
    }

    /// Whether the operation has left it as it found it.
    pub(crate) fn is_unchanged(&self, trace: &Trace) -> bool {
        let (original, last) =
            (self.original(trace), self.notes(trace).next_back().and_then(|note| note.after.as_ref()));
        let is_original = |reading: Option<&Reading>| reading.is_some_and(|one| readings::is_same(one, &original));
        original.unkept.is_empty() && is_original(last) && is_original(trace.left.as_ref())
    }
}
