//! One task on one host, with the snapshot of the world that it reads.

use std::sync::Arc;

use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_playbook::vars::{Dependence, PlayVars, World};
use hostwright_playbook::{Items, Task};

use crate::action::Actions;
use crate::cursor::Cursor;
use crate::event::Heading;
use crate::hook::Hook;
use crate::shared::Shared;
use crate::stage::Stage;

#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) shared: Arc<Shared>,
    pub(crate) actions: Arc<Actions>,
    pub(crate) hook: Option<Arc<dyn Hook>>,
    pub(crate) world: Arc<World>,
    pub(crate) play: Arc<PlayVars>,
    pub(crate) stage: Arc<Stage>,
    pub(crate) task: Arc<Task>,
    pub(crate) heading: Arc<Heading>,
    pub(crate) host: Name,
    /// Where the host stands, if the tasks after this one may be looked at ahead.
    pub(crate) route: Option<Cursor>,
    /// In a preview, or a run with a hook: what the host has decided about getting this far.
    pub(crate) guard: Dependence,
    /// A preview does not get here, and the real run may.
    pub(crate) is_unreached: bool,
    /// The `rescue` that a failure would lead to.
    pub(crate) rescue: Option<Items>,
}

impl Job {
    /// Why a saved plan lets the host go no further.
    pub(crate) fn stop(&self) -> Option<Error> {
        self.shared.options.gate.as_ref()?.stop_of(&self.host, &self.task)
    }
}
