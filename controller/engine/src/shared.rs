//! What lasts for a whole run, and every job can reach.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hostwright_playbook::readable::Readable;
use hostwright_screen::Screen;
use hostwright_transport::Connections;

use crate::ahead::Ahead;
use crate::enrolled::Enrolled;
use crate::event::Reporter;
use crate::gate::Gate;
use crate::history::History;
use crate::preview::Foresight;
use crate::prompt::Answers;
use crate::rehearsal::Copies;

#[derive(Default)]
pub struct Options {
    pub check: bool,
    /// Tasks run in a throwaway copy of each host, and nothing may reach the host itself.
    pub rehearses: bool,
    /// Not even a task with `check_mode: false` runs.
    pub only_previews: bool,
    pub gate: Option<Arc<dyn Gate>>,
    /// To `vars_prompt`.
    pub answers: Arc<Answers>,
    pub password: Option<String>,
    pub become_password: Option<String>,
    pub start_at_task: Option<String>,
    pub step: bool,
    /// Tags, `--start-at-task` or `--step` leave tasks out.
    pub is_partial: bool,
    pub exit_on_change: bool,
    /// Every result is printed whole.
    pub shows_values: bool,
    /// The owners in a cluster whose objects the run may change.
    pub take_over: Vec<String>,
    /// As they were given. `exec` has none.
    pub playbooks: Vec<PathBuf>,
    pub pins: bool,
    /// Also on hosts that are not enrolled.
    pub keeps_history: bool,
    pub undoes_on_failure: bool,
}

impl Options {
    /// Whether some tasks are previewed, and so must know what the earlier ones would have done.
    pub(crate) fn keeps_ledger(&self) -> bool {
        self.check || self.rehearses
    }

    /// Whether hosts that are not enrolled record the run too.
    pub fn records_everywhere(&self) -> bool {
        self.keeps_history || self.undoes_on_failure
    }
}

pub struct Shared {
    pub options: Options,
    pub connections: Connections,
    pub reporter: Box<dyn Reporter>,
    pub screen: Arc<Screen>,
    pub(crate) ahead: Ahead,
    pub(crate) enrolled: Enrolled,
    pub(crate) foresight: Foresight,
    pub(crate) history: History,
    pub(crate) copies: Copies,
    /// Set before the first task, if all that the run reads is known by then.
    pub(crate) readable: OnceLock<Readable>,
}

impl Shared {
    pub fn new(options: Options, connections: Connections, reporter: Box<dyn Reporter>, screen: Arc<Screen>) -> Self {
        let connections = if options.rehearses { connections.for_rehearsal() } else { connections };
        let (ahead, enrolled, foresight, history, copies, readable) = Default::default();
        Self { options, connections, reporter, screen, ahead, enrolled, foresight, history, copies, readable }
    }
}
