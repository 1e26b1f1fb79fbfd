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

/// What a task wants of the one path that it claims. By this the healer folds tasks, and sees whether two agree.
pub struct PathWish<'a> {
    pub want: Want<'a>,
    pub attributes: Option<&'a proto::FileAttributes>,
    pub validate: Option<&'a str>,
}

pub enum Want<'a> {
    /// Content that is taken from elsewhere as it is.
    Copied {
        origin: Origin<'a>,
        /// Otherwise a file that is there stays.
        overwrites: bool,
        is_tree: bool,
    },
    /// Content that the task makes, whatever was there.
    Made,
    /// A change to the content that is there.
    Edited,
    /// A kind of file, or none, with no say in its content. It is put in the terms of `file`.
    Node(&'a proto::File),
}

pub enum Origin<'a> {
    Controller(Vec<&'a proto::Blob>),
    Host(&'a str),
}

/// Where a file's content comes from.
#[derive(Debug, PartialEq, Eq)]
pub enum Source {
    /// The controller, or a download with a checksum.
    Fixed,
    /// A path on the host.
    Path(String),
    /// A server that may give something else next time.
    Server,
}

/// The words of a playbook's own program.
pub struct CommandLine<'a> {
    pub text: &'a str,
    pub argv: &'a [String],
    /// Its first word is a file of the project, so the name does not tell what it does.
    pub is_script: bool,
    /// The path that it promises to make.
    pub creates: Option<&'a str>,
}

/// What a playbook runs a query for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose<'a> {
    /// Its answer, or its failure.
    Check,
    /// The time that it takes.
    Wait,
    /// Only its answer, since it does not fail for what it finds.
    Describe,
    /// The same, for a path whose existence it returns as `stat.exists`.
    DescribePath(&'a str),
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
    pub fn of(task: proto::Task) -> Self {
        Self { task, content: None, source: None, download: None }
    }
}
