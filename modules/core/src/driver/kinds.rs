//! The three kinds of module. Each is implemented on the module's message.
//!
//! A state is observed, decided on and applied. An act has no result that could be foreseen. A query only reads.
//!
//! Rust lets another crate implement these on a message only if it names a type of its own. That is all that `Crate` is for.

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result};
use hostwright_host::locks::Lock;
use hostwright_host::program::Output;
use hostwright_host::stake::Stake;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use super::healing::{CommandLine, Healing, PathWish, Pinnable, Purpose, Source};
use super::report::Report;

/// A module that makes something so. The driver derives check mode, the diff and `changed` from its effects.
pub trait StateModule<Crate = ()> {
    type Observed;
    type Change;
    type Returns: Default;

    /// Whether the door notes what the task overwrites, so that `apply` can roll it back.
    const KEEPS_JOURNAL: bool = false;
    /// As in Ansible, most failed tasks are not also changed ones.
    const IS_CHANGED_AFTER_FAILURE: bool = false;

    /// Whether a history may take its changes back. Half of a join, say, would be worse than the whole.
    const IS_UNDOABLE: bool = true;

    /// Changes that come before observing, because they refresh what a system tool knows. Each has its effects.
    fn preliminaries(&self) -> Vec<(Self::Change, Vec<Effect>)> {
        Vec::new()
    }

    /// Reads the host, and writes nothing.
    fn observe(&self, context: &Context) -> Result<Self::Observed>;

    /// The changes that are needed, or a refusal. It does no I/O, and does not know whether this is a preview.
    fn decide(&self, seen: &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Self::Change>>;

    /// What a change will do. One with no effect, such as a wait or a mark for a later task, is not `changed`.
    fn effects(&self, change: &Self::Change, seen: &Self::Observed, context: &Context) -> Vec<Effect>;

    /// What a program will change besides what the effects claim, such as a crontab's file. A history notes it first.
    fn at_stake(&self, _change: &Self::Change, _seen: &Self::Observed, _context: &Context) -> Vec<Stake> {
        Vec::new()
    }

    fn apply(&self, change: &Self::Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()>;

    /// Asked after a change whose effects are not certain: whether they came about.
    fn took_effect(&self, _change: &Self::Change, _context: &Context, _report: &Report<Self::Returns>) -> bool {
        true
    }

    /// Completes the return values from the host as it is now, after a failure too. It writes nothing.
    fn describe(&self, _seen: &Self::Observed, _context: &Context, _report: &mut Report<Self::Returns>) {}

    /// Adds to the return values what a program said, if the task has failed with it.
    fn describe_failure(_output: &Output, _returns: &mut Self::Returns) {}

    /// What the task owns on its host. `environment` is the task's, for the variables in its paths.
    fn claims(&self, environment: &Environment) -> Vec<Claim>;

    /// What no other task may touch from this one's first look to its last write.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        Lock::on_claims(self.claims(context.environment), context)
    }

    /// Whether it may be asked before its turn: it observes only this host, quickly, and with no lock. Whatever else
    /// it may do then stops at [`hostwright_host::refuse_if_looking`].
    fn may_be_look(&self) -> bool {
        false
    }

    /// For a module that declares `prefetches`.
    fn as_prefetch(&self) -> Option<&dyn Prefetch> {
        None
    }
}

/// A task whose downloads can be made before its turn, into [`hostwright_host::prefetch`].
pub trait Prefetch {
    /// Whether the task would end just the same.
    fn is_possible(&self, is_unread: bool) -> bool;

    /// It changes nothing, and takes no lock. After a failure it may be asked again.
    fn prefetch(&self, context: &Context) -> Result<()>;
}

/// What the resident agent needs to know of a state.
pub trait Healable<Crate = ()>: StateModule<Crate> + Sized {
    /// What it may do about drift. It adds its own rules for sensitive paths and units.
    fn healing(&self) -> Healing;

    /// A check's short cut past an `observe` that is slow. It may say no of a task that is right.
    fn is_plainly_right(&self) -> bool {
        false
    }

    /// Drift that a run accepts and the healer reports, with why it is left alone.
    fn tolerated(&self, _seen: &Self::Observed) -> Option<(String, &'static str)> {
        None
    }

    /// Why the healer must leave this one change to a person, although the task is a repaired one.
    fn withheld(&self, _change: &Self::Change, _seen: &Self::Observed) -> Option<&'static str> {
        None
    }

    /// The task as the healer runs it, where a run would also touch what it does not claim.
    fn narrowed(&self) -> Option<Self> {
        None
    }

    /// The unit that it restarts by itself, with no handler.
    fn restarts(&self) -> Option<&'static str> {
        None
    }

    /// A task with several claims as one task for each, so that another task can take over just one.
    fn parts(&self) -> Vec<Self> {
        Vec::new()
    }

    /// For a task that claims one `FileKey`: what it makes of that file's content, where `None` is no file.
    /// This lets the healer fold it with the other tasks on that path.
    fn replay(&self, _content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        None
    }

    /// What it wants of its path, if it claims just one.
    fn path_wish(&self) -> Option<PathWish<'_>> {
        None
    }

    /// As [`Self::replay`], for a task that wants a whole path. It may read the task's source.
    fn rewrite(&self, _content: Option<&[u8]>, _context: &Context) -> Option<Result<Option<Vec<u8>>>> {
        None
    }

    /// For a task that copies, downloads or unpacks.
    fn source(&self, _environment: &Environment) -> Option<Source> {
        None
    }

    /// What is pinned in its place, if the task itself would need the controller or a source that may go.
    fn pinned_form(&self, _context: &Context) -> Option<Result<Vec<Pinnable>>> {
        None
    }

    /// What it wants of a unit, in the terms of `systemd`.
    fn unit_wish(&self) -> Option<&proto::Systemd> {
        None
    }
}

/// A module that does something whose result cannot be foreseen, such as a command. Its effect is opaque.
pub trait ActModule<Crate = ()> {
    /// All that `run` needs.
    type Prepared;
    type Returns: Default;

    /// Checks the arguments and the task's guards, and writes nothing. `None` if there is nothing to do.
    fn prepare(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<Option<Self::Prepared>>;

    /// Takes the place of `run` in a preview.
    fn forecast(
        &self,
        prepared: &Self::Prepared,
        context: &Context,
        report: &mut Report<Self::Returns>,
    ) -> Result<Forecast>;

    /// An error means that it could not be carried out.
    fn run(&self, prepared: &Self::Prepared, door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending>;

    fn healing(&self) -> Healing;

    /// For an act that is a playbook's own program.
    fn command_line(&self) -> Option<CommandLine<'_>> {
        None
    }

    fn claims(&self, _environment: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn locks(&self, _context: &Context) -> Vec<Lock> {
        Vec::new()
    }

    /// As [`StateModule::may_be_look`].
    fn may_be_look(&self, _is_preview: bool) -> bool {
        false
    }
}

/// What a preview can say of an act.
pub enum Forecast {
    Change,
    NoChange,
    /// Only running it would tell, so the task is skipped.
    Unknown,
}

/// How an act went.
pub enum Ending {
    Changed,
    Unchanged,
    /// It may have changed something, and playbooks expect `ok` of it all the same.
    Unreported,
    /// It ran and reported a failure, and may have changed something on the way.
    Failed(Failure),
}

impl Ending {
    pub fn of_exit_status(status: i32) -> Self {
        if status == 0 { Self::Changed } else { Self::Failed("non-zero return code".into()) }
    }
}

/// A module that only reads.
pub trait QueryModule<Crate = ()> {
    type Returns: Default;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()>;

    fn purpose(&self) -> Purpose<'_> {
        Purpose::Check
    }

    /// As [`StateModule::may_be_look`].
    fn may_be_look(&self) -> bool {
        false
    }
}
