//! Gives the run's hook its turn when a batch or the run has ended, and counts the hosts that it changes or refuses.

use futures_util::future::BoxFuture;
use hostwright_inventory::Name;
use hostwright_playbook::{Handlers, Playbook};

use crate::batch::{Batch, Ending};
use crate::event::Event;
use crate::hook::{Conclusion, EndedBatch, EndedRun, Refusals};
use crate::result::{Stop, TaskResult};
use crate::run::Run;
use crate::stage::Stage;
use crate::task;

impl EndedBatch for Batch<'_> {
    fn survivors(&self) -> Vec<Name> {
        let alive =
            self.cursors.iter().filter(|(host, cursor)| !cursor.is_doomed() && !self.run.unreachable.contains(*host));
        alive.map(|(host, _)| host.clone()).collect()
    }

    fn has_serial(&self) -> bool {
        self.stage.serial.is_some()
    }

    fn handlers(&self) -> &Handlers {
        &self.handlers
    }

    fn prepare_handler(&mut self, host: &Name, index: usize) -> BoxFuture<'static, TaskResult> {
        let job = self.launch(self.handlers.get(index).clone(), host).map(|launch| self.job(&launch, host));
        Box::pin(async move {
            match job {
                Ok(job) => task::prepare(&job).await,
                Err(fault) => Stop::Failed(fault.error).into(),
            }
        })
    }
}

impl Batch<'_> {
    /// A host that is refused here fails before the next batch begins, and counts towards the play's thresholds.
    pub(crate) async fn end_with_hook(&mut self) {
        let Some(hook) = self.run.hook.clone() else { return };
        let shared = self.run.shared.clone();
        let refusals = hook.batch_ended(&shared, self).await;
        if refusals.is_empty() {
            return;
        }
        self.run.count_refusals(refusals);
        let lost = self.cursors.iter().filter(|(host, cursor)| cursor.is_doomed() || self.run.failed.contains(*host));
        if self.is_over_threshold(lost.count()) || self.any_errors_fatal {
            shared.reporter.report(&Event::NoHostsLeft);
            self.ending = Some(Ending::Abort);
        }
    }
}

impl Run {
    pub(crate) async fn end_with_hook(&mut self, playbooks: &[Playbook], was_cut_short: bool) {
        let Some(hook) = &self.hook else { return };
        let file_names = self.stages.iter().flat_map(Stage::playbooks).collect();
        let ended = EndedRun { playbooks, file_names, was_cut_short, lost: &self.failed | &self.unreachable };
        let Conclusion { changed, refusals } = hook.run_ended(&self.shared, ended).await;
        for host in changed {
            let counters = self.stats.of(&host);
            counters.ok += 1;
            counters.changed += 1;
        }
        self.count_refusals(refusals);
    }

    fn count_refusals(&mut self, refusals: Refusals) {
        for (host, stop) in refusals {
            match stop {
                Stop::Failed(_) => {
                    self.stats.of(&host).failed += 1;
                    self.failed.insert(host);
                }
                Stop::Unreachable(_) => {
                    self.stats.of(&host).unreachable += 1;
                    self.unreachable.insert(host);
                }
            }
        }
    }
}
