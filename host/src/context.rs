//! What the agent tells a module about the task, and how a module reaches back.

use std::collections::BTreeMap;
use std::io;

use hostwright_proto as proto;

use crate::foresight::Foresight;
use crate::stake::Witness;

/// A task's own variables.
pub type Environment = BTreeMap<String, String>;

/// The circumstances of one task.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub intent: Intent,
    /// The outcome should carry differences.
    pub diff: bool,
    /// The task's `environment`, for child processes and `$VARIABLE` expansion.
    pub environment: &'a Environment,
    pub link: &'a dyn Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Apply,
    /// Check mode: nothing is written.
    Preview,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The way back to whoever sent the task.
pub trait Link: Sync {
    /// Pulls content from the controller and verifies it.
    fn fetch(&self, blob: &proto::Blob, into: &mut dyn io::Write) -> io::Result<()>;
    /// Passes on the live output of a command or a package transaction.
    fn output(&self, stream: Stream, bytes: &[u8]);
    /// Tells the user why the task is waiting, with or without live output.
    fn notice(&self, _text: &str) {}
    /// Whether the task was cancelled, or its timeout has passed.
    fn cancelled(&self) -> bool;
    /// Whether the task is asked before its turn. It then fails rather than write.
    fn only_looks(&self) -> bool {
        false
    }
    /// Whether nothing will read the return values of a task that succeeds.
    fn is_unread(&self) -> bool {
        false
    }
    /// Those of the module's `costly_values` that nothing will read.
    fn unread_values(&self) -> &[String] {
        &[]
    }
    /// Whether the run wants the answers of an ansible-core before 2.22.
    fn is_before_2_22(&self) -> bool {
        false
    }
    /// `ansible_remote_tmp`, as it is written.
    fn remote_tmp(&self) -> Option<&str> {
        None
    }
    /// Whether the task is an `async` job.
    fn is_background(&self) -> bool {
        false
    }
    /// Whether the task may only do what a saved plan shows.
    fn asks_first(&self) -> bool {
        false
    }
    /// Asks whether the plan shows these effects. An error stops the task.
    fn propose(&self, _effects: Vec<proto::Effect>) -> Result<(), String> {
        Ok(())
    }
    /// Called when a module, or each part of one, has decided to change what it claims. An error stops it.
    fn before_change(&self) -> Result<(), String> {
        Ok(())
    }
    /// Who is told of each change beforehand, if the host keeps a history.
    fn witness(&self) -> Option<&dyn Witness> {
        None
    }
    /// Only a preview has it.
    fn foresight(&self) -> Option<&Foresight> {
        None
    }
    /// What the resident agent needs of this host, for a task that removes whatever it does not list.
    fn reserved(&self) -> Result<Reserved, String> {
        Ok(Reserved::default())
    }
}

#[derive(Default)]
pub struct Reserved {
    /// The port that it listens on.
    pub agent_port: Option<u16>,
    /// Those of every baseline that this run is not about to replace.
    pub claims: Vec<proto::Claim>,
}

impl Context<'_> {
    /// Whether anything may read one of these `costly_values`.
    pub fn reads_any<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> bool {
        keys.into_iter().any(|key| !self.link.unread_values().iter().any(|unread| unread == key))
    }
}

impl Context<'static> {
    /// For work on the host outside any task.
    pub fn unlinked(intent: Intent) -> Self {
        static NO_VARIABLES: Environment = Environment::new();
        Self { intent, diff: false, environment: &NO_VARIABLES, link: &Unlinked }
    }
}

struct Unlinked;

impl Link for Unlinked {
    fn fetch(&self, _: &proto::Blob, _: &mut dyn io::Write) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn output(&self, _: Stream, _: &[u8]) {}

    fn cancelled(&self) -> bool {
        false
    }
}

/// Comes before a write, or an observation that is slow or takes a lock.
pub fn refuse_if_looking(context: &Context) -> crate::failure::Result<()> {
    if context.link.only_looks() { Err("a look goes no further".into()) } else { Ok(()) }
}
