//! What a history reads and sets that is not a path: units, packages, accounts, mounts, rules and settings.
//!
//! A history reads a [`Subject`] before a task changes it, and again afterwards. An undo reads it once more, has all
//! its moves surveyed, and then makes them. Each kind of subject is one file here.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use hostwright_host::Context;
use hostwright_host::failure::Result;
use hostwright_proto::{Doing, Effect, Subject, Task};

use crate::driver::recipe::Runner;

/// A subject's whole state: two are equal exactly when there is nothing to set. There are none if it does not exist.
pub type Properties = BTreeMap<String, String>;

/// One subject's way from how it is to how it was.
#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub subject: &'a Subject,
    pub now: &'a Properties,
    pub wanted: &'a Properties,
}

/// What a move may need to know of the whole undo.
pub struct Undoing<'a> {
    /// Every path that the undo puts back or removes.
    pub paths: &'a [PathBuf],
    /// When the operation that it takes back was over. What was written later is not that operation's.
    pub since: SystemTime,
    /// Runs a task of any module. It takes its own locks.
    pub run: Runner,
}

/// Why a move is not made, in words that name its subject.
#[derive(Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The subject stays as it is, and the rest of the undo goes on.
    Stays(String),
    /// The move is made, but leaves something behind.
    Leaves(String),
    /// Nothing on the host may be undone until a person has seen to it.
    Refuses(String),
}

/// How each is now. `None` for a subject of no known kind, which cannot be taken back.
pub fn read(subjects: &[&Subject], _context: &Context) -> Vec<Option<Result<Properties>>> {
    subjects.iter().map(|_| None).collect()
}

/// Whether somebody has changed it since it was `left` so. A service that has crashed has not been edited.
pub fn is_edited(_subject: &Subject, left: &Properties, now: &Properties) -> bool {
    left != now
}

/// What may be shown of a state. It has no password.
pub fn shown(_subject: &Subject, properties: &Properties) -> Properties {
    properties.clone()
}

/// Looks at all of an undo's moves before the first is made, one for each subject. Each obstacle has its move's index.
pub fn survey(_moves: &[Move], _undoing: &Undoing, _context: &Context) -> Vec<(usize, Obstacle)> {
    Vec::new()
}

/// Whether a move waits until all files are back, as the start of a unit does.
pub fn comes_last(_change: Move) -> bool {
    false
}

/// Makes moves that one task's changes call for, in this order. It may be cut off and called again.
pub fn set(_moves: &[Move], _undoing: &Undoing, _context: &Context) -> Result<()> {
    Err("no kind of subject is known".into())
}

/// After paths have been put back, and before the next `set`: has those who cache them read them again, as systemd.
pub fn refresh(_paths: &[PathBuf], _context: &Context) -> Result<()> {
    Ok(())
}

/// The restarts and reloads among what a task did, as tasks that do them again. They hold no secret.
pub fn repeats(_task: &Task, _doing: &Doing, _effects: &[Effect]) -> Vec<Task> {
    Vec::new()
}

/// Makes one of [`repeats`] at the end of an undo, and returns its effects. There are none for a unit that is gone, or
/// that is to stay stopped. `moves` are all of the undo's. A preview has made none of them, and foretells the same.
pub fn repeat(_task: &Task, _moves: &[Move], _undoing: &Undoing, _context: &Context) -> Result<Vec<Effect>> {
    Ok(Vec::new())
}
