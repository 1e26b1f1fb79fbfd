//! The terms in which a module speaks to the resident agent.

use std::path::PathBuf;

use hostwright_proto as proto;

/// What may be done about a task's drift. Each text says why, for the list that pinning prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Healing {
    /// Put right.
    Repaired,
    /// Reported; put right only if the task is tagged `heal`.
    Guarded(&'static str),
    /// Reported, whatever the tags say.
    Watched(&'static str),
    /// An act and not a state, such as a restart. It is not pinned, but the agent may run it as a handler.
    Act(&'static str),
    /// A playbook's own program. It is pinned, or run as a handler, only if it is tagged `heal`.
    Command,
    /// Never pinned, and never run as a handler.
    Uncovered(&'static str),
    /// It changes nothing, and so takes no lock either.
    Reads,
}

/// How a pinned task was found.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Right,
    Drifted {
        what: String,
        /// Why the healer must not repair it.
        withheld: Option<String>,
        /// The claims of the repair's effects.
        touched: Vec<proto::Claim>,
    },
}

/// The file to edit, and how.
pub struct Target<'a> {
    pub path: &'a str,
    pub attributes: Option<&'a proto::FileAttributes>,
    pub if_missing: IfMissing,
    /// Edit what a link points to, rather than put a file in its place.
    pub follow: bool,
    pub backup: bool,
    pub validate: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfMissing {
    Fail,
    Create,
    CreateUnlessEmpty,
    Pass,
}

/// A task in the form that is pinned.
pub struct Pinnable {
    pub task: proto::Task,
    /// The content that it writes, and a file on the host that holds it now, if one does.
    pub content: Option<(proto::Blob, Option<PathBuf>)>,
    /// The path on the host that it reads whenever it is checked.
    pub source: Option<String>,
    /// The download that repairs it. `task` then only recognises the content.
    pub download: Option<proto::Task>,
}

impl Pinnable {
    pub fn of(module: proto::task::Module) -> Self {
        Self { task: proto::Task { module: Some(module) }, content: None, source: None, download: None }
    }
}
