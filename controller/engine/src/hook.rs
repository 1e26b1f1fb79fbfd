//! The points at which something besides the actions takes part in a run.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::{BoxFuture, LocalBoxFuture};
use hostwright_inventory::Name;
use hostwright_playbook::vars::Update;
use hostwright_playbook::{Handlers, Play, Playbook, Task};
use hostwright_proto::{self as proto, Intention, NotBehind};
use hostwright_transport::Offer;

use crate::checkout::Checkout;
use crate::connection::Connection;
use crate::context::Context;
use crate::event::Heading;
use crate::result::{Note, Stop, TaskResult};
use crate::shared::Shared;

/// The hosts that a hook fails, and why. They count in the recap as a task's failure would.
pub type Refusals = Vec<(Name, Stop)>;

/// What a hook has done at the end of the run.
#[derive(Default)]
pub struct Conclusion {
    /// These count in the recap as a task's change would.
    pub changed: Vec<Name>,
    pub refusals: Refusals,
}

/// A request that a step has prepared.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    pub context: &'a Context<'a>,
    pub connection: &'a Connection<'a>,
    pub run: &'a proto::Run,
    pub offer: &'a Offer,
}

/// Unlike a reporter, a hook can add to requests and results, and fail hosts. In a run that has one, each step also
/// keeps track of what it reads of its host.
pub trait Hook: Send + Sync {
    /// What enrolled hosts are told of the run's purpose when it ends.
    fn intention(&self) -> Intention;

    /// Before each batch, for each of its hosts. The host learns what it returns.
    fn play_started(&self, shared: &Shared, host: &Name, play: &Play) -> Option<Update>;

    /// Completes a request to an enrolled host.
    fn announce(&self, context: &Context, run: &mut proto::Run);

    /// What an enrolled host must not be ahead of, if the run is to change it.
    fn not_behind(&self, _checkout: &Checkout) -> Option<NotBehind> {
        None
    }

    /// For a request that is about to be sent. The note goes with the step's result.
    fn note_sent<'a>(&'a self, outgoing: Outgoing<'a>) -> BoxFuture<'a, Result<Note, Stop>>;

    /// The same for a request of [`EndedBatch::prepare_handler`], which is never sent.
    fn note_prepared<'a>(&'a self, outgoing: Outgoing<'a>) -> BoxFuture<'a, Result<Note, Stop>>;

    fn step_ended(&self, context: &Context, result: &mut TaskResult);

    /// Takes the notes of a task's result, in the order in which results are committed.
    fn committed(&self, host: &Name, heading: &Heading, notes: Vec<Note>);

    /// `written` has all that the include loaded, whatever the tags select.
    fn included(&self, host: &Name, include: &Arc<Task>, written: Arc<[Arc<Task>]>);

    fn batch_ended<'a>(&'a self, shared: &'a Shared, batch: &'a mut dyn EndedBatch) -> LocalBoxFuture<'a, Refusals>;

    /// Before the last recap.
    fn run_ended<'a>(&'a self, shared: &'a Shared, run: EndedRun<'a>) -> LocalBoxFuture<'a, Conclusion>;
}

/// A batch whose tasks are over. Every handler has been loaded, and sees the variables that it would run with.
pub trait EndedBatch {
    /// The hosts that have not failed, and can be reached.
    fn survivors(&self) -> Vec<Name>;

    fn has_serial(&self) -> bool;

    fn handlers(&self) -> &Handlers;

    /// Prepares each step of a handler, and executes none. The result has the notes of [`Hook::note_prepared`].
    fn prepare_handler(&mut self, host: &Name, index: usize) -> BoxFuture<'static, TaskResult>;
}

pub struct EndedRun<'a> {
    pub playbooks: &'a [Playbook],
    /// Their files, and those that they import, as enrolled hosts know them.
    pub file_names: Vec<String>,
    /// Some plays were not reached.
    pub was_cut_short: bool,
    /// The hosts that have failed, or cannot be reached.
    pub lost: HashSet<Name>,
}
