//! The points at which a saved plan is written down, and at which it holds a run to what it shows.

use futures_util::future::BoxFuture;
use hostwright_inventory::Name;
use hostwright_lang::{Error, Map};
use hostwright_playbook::Task;
use hostwright_proto::{Effect, Run};
use hostwright_transport::{Link, Offer, Target};

use crate::context::Context;
use crate::result::{Status, Stop, TaskResult};
use crate::send::is_bridged;

/// A host is in one step at a time, which lasts until the reporters get its result.
pub trait Gate: Send + Sync {
    /// The step's conditions hold, and these are its arguments.
    fn step_began(&self, context: &Context, arguments: &Map);

    /// Comes before each request of a step.
    fn before_request<'a>(&'a self, request: Passing<'a>) -> BoxFuture<'a, Result<(), Stop>>;

    /// Whether hosts say what each effect has seen.
    fn wants_seen(&self) -> bool;

    /// Whether a change needs [`Self::approve`].
    fn asks_first(&self) -> bool {
        false
    }

    /// Whether the plan shows that the current step changes something, for one that cannot say what beforehand.
    fn shows_step(&self, _context: &Context) -> bool {
        true
    }

    /// A refusal also stops the step's host.
    fn approve(&self, _request: Passing, _effects: &[Effect]) -> Result<(), String> {
        Ok(())
    }

    /// Stops the host of a step that the plan does not show.
    fn refuse_step(&self, _context: &Context, _effects: &[Effect]) {}

    /// Why the host may not begin or finish this task. No `ignore_errors`, `rescue` or `always` gets round it.
    fn stop_of(&self, _host: &Name, _task: &Task) -> Option<Error> {
        None
    }
}

/// A request on its way to an agent.
#[derive(Clone, Copy)]
pub struct Passing<'a> {
    pub context: &'a Context<'a>,
    pub link: &'a Link,
    pub offer: &'a Offer,
    /// The agent runs on the controller.
    pub is_local: bool,
    pub is_preview: bool,
    /// The agent will propose each change before it makes it.
    pub asks_first: bool,
    /// A preview sends the same one. That is not so for the many requests of an action such as `kubeadm_upgrade`.
    pub is_the_task: bool,
}

impl<'a> Passing<'a> {
    pub(crate) fn new(context: &'a Context<'a>, (target, link): (&Target, &'a Link), offer: &'a Offer) -> Self {
        let is_local = matches!(target, Target::Local { .. });
        Self { context, link, offer, is_local, is_preview: false, asks_first: false, is_the_task: false }
    }

    /// A job, or Ansible's code, cannot ask first. Its step has been let through as a whole.
    pub(crate) fn describe(&mut self, run: &mut Run, is_the_task: bool) {
        let is_ansibles = self.context.for_plugin.is_some() || is_bridged(run);
        run.is_planned &= run.preview || !(is_ansibles || run.job.is_some());
        (self.is_preview, self.asks_first) = (run.preview, run.is_planned && !run.preview);
        self.is_the_task = is_the_task && !is_ansibles;
    }
}

impl TaskResult {
    pub(crate) fn halted(cause: Error) -> Self {
        Self { halts: true, ..Stop::Failed(cause).into() }
    }

    /// Whether a preview with this result expects a change, or cannot tell.
    pub(crate) fn foretells_change(&self) -> bool {
        self.changed || self.status == Status::Declined || !self.effects.is_empty()
    }
}
