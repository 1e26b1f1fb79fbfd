//! Records one task: how each thing is `before` the task changes it, and `after` it, with the task's effects.

mod after;
mod before;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use hostwright_host::acting::Actor;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::stake::Reach;
use hostwright_host::{Link, names};
use hostwright_proto::discretion::Rule;
use hostwright_proto::effect::Reversal;
use hostwright_proto::{Claim, Commit, Doing, Effect, JournalEntry, Reading, Recording, Task};

use super::keeper::Keeper;
use super::readings::Key;

pub(crate) type OpenKeeper = fn(&Recording) -> io::Result<Box<dyn Keeper>>;

/// Gives nothing if the controller has gone away.
pub(crate) type CommitAsker = Box<dyn FnOnce() -> Option<Commit> + Send>;

pub(crate) struct Recorder {
    recording: Recording,
    step: u64,
    began: i64,
    /// Whose rights it reads with.
    actor: Actor,
    open: OpenKeeper,
    commit: LazyLock<Option<Commit>, CommitAsker>,
    /// What an undo repeats if the task is cut off.
    foreseen: Vec<Task>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    /// None until there is something to write.
    keeper: Option<Box<dyn Keeper>>,
    has_begun: bool,
    looks_away: bool,
    before: BTreeMap<Key, (Reading, Reach)>,
    /// The paths that were named, and not just found in a tree.
    named: Vec<(PathBuf, Reach)>,
    warnings: Vec<String>,
}

/// How a task ended.
#[derive(Default)]
pub(crate) struct Ending {
    /// None has them made from the readings.
    pub(crate) effects: Option<Vec<Effect>>,
    /// Further effects, which no reading shows.
    pub(crate) acts: Vec<Effect>,
    pub(crate) repeats: Vec<Task>,
    pub(crate) failed: bool,
    pub(crate) claims: Vec<Claim>,
}

impl Recorder {
    pub(crate) fn new(recording: Recording, actor: Actor, open: OpenKeeper) -> Self {
        Self {
            recording,
            step: fastrand::u64(1..),
            began: super::now(),
            actor,
            open,
            commit: LazyLock::new(Box::new(|| None)),
            foreseen: Vec::new(),
            notes: Mutex::default(),
        }
    }

    /// For a run's task, which is done as this process's user.
    pub(super) fn of_run(recording: Recording, open: OpenKeeper, ask_commit: CommitAsker, foreseen: Vec<Task>) -> Self {
        let commit = LazyLock::new(if recording.lacks_commit { ask_commit } else { Box::new(|| None) });
        Self { commit, foreseen, ..Self::new(recording, Actor::own(), open) }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn recording(&self) -> &Recording {
        &self.recording
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.notes().has_begun
    }

    fn keeper<'n>(&self, notes: &'n mut Notes) -> io::Result<&'n mut dyn Keeper> {
        let keeper = match notes.keeper.take() {
            Some(keeper) => keeper,
            None => (self.open)(&self.with_commit())?,
        };
        Ok(&mut **notes.keeper.insert(keeper))
    }

    fn with_commit(&self) -> Recording {
        let mut recording = self.recording.clone();
        if let Some(commit) = &*self.commit {
            let operation = recording.operation.get_or_insert_default();
            (operation.commit, operation.is_dirty) = (commit.id.clone(), commit.is_dirty);
        }
        recording
    }

    fn hides(&self) -> bool {
        self.recording.doing.as_ref().is_some_and(|doing| doing.no_log || doing.no_diff)
    }

    /// `subjects` are those that the entry is the first to name, in words.
    fn write(&self, notes: &mut Notes, mut entry: JournalEntry, subjects: Vec<String>) -> io::Result<()> {
        let (is_first, secrets) = (!notes.has_begun, &self.recording.secrets);
        let keeper = self.keeper(notes)?;
        if (is_first || !subjects.is_empty()) && (self.hides() || !secrets.is_empty()) {
            keeper.withhold(Rule { subjects, secrets: secrets.clone(), hides: self.hides(), time: 0 })?;
        }
        let user = || names::user_name(self.actor.uid).unwrap_or_else(|| self.actor.uid.to_string());
        let doing = is_first.then(|| Doing { user: user(), ..self.recording.doing.clone().unwrap_or_default() });
        if is_first && !entry.ends {
            entry.repeats.clone_from(&self.foreseen);
        }
        keeper.append(JournalEntry { uid: self.actor.uid, step: self.step, doing, ..entry })?;
        notes.has_begun = true;
        Ok(())
    }

    /// Says that a change cannot be undone. That is an error if the run relies on it.
    fn report(&self, notes: &mut Notes, why: &str, link: &dyn Link) -> Result<()> {
        if self.recording.is_required {
            refuse!("the change is not made, since it could not be undone: {why}");
        }
        let warning = format!("this change cannot be undone: {why}");
        if !notes.warnings.contains(&warning) {
            link.notice(notes.warnings.push_mut(warning));
        }
        Ok(())
    }

    /// Before a command, so that it is on record even if it never ends.
    pub(crate) fn announce(&self, link: &dyn Link) -> Result<()> {
        let Some(doing) = self.recording.doing.as_ref().filter(|doing| doing.is_command) else { return Ok(()) };
        let is_repeated = !self.foreseen.is_empty();
        if self.recording.is_judged_later && !(doing.is_handler && is_repeated) {
            return Ok(());
        }
        let (mut notes, mut effect) = (self.notes(), Effect::default());
        if is_repeated {
            effect.set_reversal(Reversal::Repeat);
        }
        let entry = JournalEntry { effects: vec![effect], ..JournalEntry::default() };
        let Err(error) = self.write(&mut notes, entry, Vec::new()) else { return Ok(()) };
        self.report(&mut notes, &error.to_string(), link)
    }
}
