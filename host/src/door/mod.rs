//! The only way by which a module changes its host.
//!
//! A [`Door`] holds the task's locks from its first look at the host to its last write. There is none in a preview,
//! and a module gets it only to apply a change. Each of its writes is first noted in the task's journal, if there is
//! one. A program that is started with it runs under those locks.
//!
//! [`Change::apply`] is the usual write: atomic, and safe from a user's links. `plain` has the system's own calls.

mod plain;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::fs::File;
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use hostwright_proto::{Former, PathState};

use crate::config_file::{ConfigFile, with_mode};
use crate::failure::{Result, refuse};
use crate::files::change::Change;
use crate::files::{draft, state};
use crate::journal::{self, Journal, Keeper};
use crate::locks::{self, Held, Lock};
use crate::stake::{Reach, Stake};
use crate::{Context, Intent, refuse_if_looking};

pub struct Door<'a> {
    context: Context<'a>,
    patience: Duration,
    journal: Option<RefCell<Journal>>,
    _held: Held,
}

/// Whatever only reads takes a door for its context.
impl<'a> Deref for Door<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.context
    }
}

impl<'a> Door<'a> {
    /// Takes the locks, and clears away what an earlier task left there when it was cut short. `patience` is how long
    /// to wait for another user.
    pub fn open(wanted: &[Lock], patience: Duration, context: &Context<'a>) -> Result<Self> {
        if context.intent == Intent::Preview {
            refuse!("a preview changes nothing");
        }
        refuse_if_looking(context)?;
        tracing::debug!(locks = wanted.len(), "locking");
        let held = locks::hold(wanted, patience, context)?;
        wanted.iter().filter_map(Lock::path).for_each(draft::remove_leftover);
        Ok(Self { context: *context, patience, journal: None, _held: held })
    }

    /// Whether opening it would remove something, which a look must leave to the real task.
    pub fn would_clear_away(wanted: &[Lock]) -> bool {
        wanted.iter().filter_map(Lock::path).any(draft::has_leftover)
    }

    pub fn with_journal(self, keeper: impl Keeper + 'static) -> Self {
        Self { journal: Some(RefCell::new(Journal::new(Box::new(keeper)))), ..self }
    }

    /// Puts back every path that has been changed through it, the last first.
    pub fn roll_back(&self) -> Result<()> {
        match &self.journal {
            Some(journal) => journal.borrow_mut().roll_back(&self.context),
            None => refuse!("the task has kept no journal"),
        }
    }

    /// Puts one path back as another journal has it.
    pub fn restore(&self, former: &Former) -> Result<()> {
        journal::restore(former, &self.context)
    }

    /// Makes a path as a history has it. A file gets `content`, or without that keeps its own.
    pub fn set_state(&self, path: &Path, wanted: &PathState, content: Option<&File>) -> Result<()> {
        let reach = if content.is_some() { Reach::Content } else { Reach::Attributes };
        self.before_changing(path, reach, &|| wanted.sha256.clone())?;
        state::set(path, wanted, content)
    }

    /// Removes what is at a path, unless that is a folder which holds something. Returns whether it is gone.
    pub fn remove_unless_filled(&self, path: &Path) -> Result<bool> {
        self.before_changing(path, Reach::Content, &Vec::new)?;
        state::remove(path)
    }

    /// Gives a small file this text, with its missing folders. Without `mode`, it keeps its own or gets the usual one.
    pub fn write_text(&self, path: impl AsRef<Path>, text: &str, mode: Option<u32>) -> Result<()> {
        let changes = ConfigFile::observe(path, mode.map(with_mode).as_ref(), self)?.write(text)?;
        changes.iter().try_for_each(|change| change.apply(self).map(drop))
    }

    /// Has the host's history note what a program is about to change. The door's own writes need no such call.
    pub fn expect_change(&self, stakes: &[Stake]) -> Result<()> {
        match self.link.witness() {
            Some(witness) if !stakes.is_empty() => witness.before(stakes, &self.context),
            _ => Ok(()),
        }
    }

    /// `intended` is asked only if there is a history.
    fn before_changing(&self, path: &Path, reach: Reach, intended: &dyn Fn() -> Vec<u8>) -> Result<()> {
        tracing::debug!(path = %path.display(), "changing");
        if self.link.witness().is_some() {
            self.expect_change(&[Stake::Path { path: path.into(), reach, intended: intended() }])?;
        }
        self.journal.as_ref().map_or(Ok(()), |journal| journal.borrow_mut().note(path))
    }
}

impl Change {
    /// Returns where the old file was kept, if the task asked for a backup.
    pub fn apply(&self, door: &Door) -> Result<Option<String>> {
        // A task need not have foreseen each file: a tree has too many to hold them all at once.
        let file = if let Self::Write(write) = self { Lock::on_path(&write.path) } else { Vec::new() };
        let _held = locks::hold(&file, door.patience, door)?;
        let reach = match self {
            Self::Adjust { .. } => Reach::Attributes,
            Self::Remove { .. } => Reach::Tree,
            _ => Reach::Content,
        };
        let intended = || if let Self::Write(write) = self { write.content.sha256() } else { Vec::new() };
        door.before_changing(self.path(), reach, &intended)?;
        self.carry_out(door)
    }
}
