//! What a change puts at stake, and the history that is told of it beforehand.

use std::path::{Path, PathBuf};

use hostwright_ostext::to_path;
use hostwright_proto::{self as proto, Subject};

use crate::Context;
use crate::claim::Claim;
use crate::failure::Result;

#[derive(Clone, Debug, PartialEq)]
pub enum Stake {
    Path {
        path: PathBuf,
        reach: Reach,
        /// The SHA-256 of what will be written, if that is known.
        intended: Vec<u8>,
    },
    /// Something of the running system, or in a store that a program keeps.
    Live(Box<Subject>),
}

/// How much of a path a change may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Attributes,
    /// A file's content too, but nothing inside a folder.
    Content,
    /// Also all that is below it, before the change and after.
    Tree,
}

impl Stake {
    pub fn path(path: impl AsRef<Path>, reach: Reach) -> Self {
        Self::Path { path: path.as_ref().into(), reach, intended: Vec::new() }
    }

    pub fn tree(path: impl AsRef<Path>) -> Self {
        Self::path(path, Reach::Tree)
    }

    /// `task` says what the claim does not.
    pub fn live(claim: Claim, task: Option<proto::Task>) -> Self {
        Self::Live(Box::new(Subject { claim: Some(proto::Claim { kind: Some(claim) }), task }))
    }

    pub fn of(claim: &Claim) -> Self {
        match claim {
            Claim::File(path) => Self::tree(to_path(path)),
            Claim::FileKey(part) => Self::path(to_path(&part.path), Reach::Content),
            Claim::Path(path) => Self::path(to_path(path), Reach::Attributes),
            other => Self::live(other.clone(), None),
        }
    }
}

/// A task's way into its host's history.
pub trait Witness {
    /// Notes how these are now: the paths first, and each thing only the first time that a task names it. An undo goes
    /// the other way. An error stops the change.
    fn before(&self, stakes: &[Stake], context: &Context) -> Result<()>;

    /// Nothing that the task does from here on is to be taken back.
    fn look_away(&self);
}
