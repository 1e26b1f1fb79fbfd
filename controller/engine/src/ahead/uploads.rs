//! While one batch of a `serial` play is at work, the next one's hosts get the agent.

use std::sync::{Mutex, PoisonError};

use hostwright_common::guessing;
use hostwright_inventory::Name;
use hostwright_lang::Map;
use hostwright_playbook::Origin;
use hostwright_transport::Target;
use tokio::task::JoinSet;

use crate::connection::Connection;
use crate::context::Context;
use crate::job::Job;

/// Those that are still on their way end with the run.
#[derive(Default)]
pub(crate) struct Uploads(Mutex<JoinSet<()>>);

impl Uploads {
    /// The step of `context` has logged in to its host.
    ///
    /// Only a play that begins by gathering facts is sure to find its hosts as they are now. Another may build them first.
    pub(crate) fn start(&self, context: &Context) {
        let Job { task, stage, route, .. } = context.job;
        let is_due = route.is_some() && task.origin == Origin::Gathering && !stage.next_batch.is_empty();
        if !is_due || !context.is_first_of_batch() || !context.connections().take_need_for_uploads() {
            return;
        }
        let mut uploads = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        while uploads.try_join_next().is_some() {}
        for host in stage.next_batch.iter().take(context.config().forks()) {
            if let Some(target) = target_of(context.job, host) {
                uploads.spawn(context.connections().upload_ahead(target));
            }
        }
    }
}

fn target_of(job: &Job, host: &Name) -> Option<Target> {
    let (job, learnt) = (Job { host: host.clone(), ..job.clone() }, job.world.host(host));
    let find = || {
        let context = Context::new(&job, &learnt, Map::new()).ok()?;
        Connection::of(&context).ok()?.target().ok().filter(|_| !guessing::is_halted())
    };
    super::quiet_guess(find)
}
