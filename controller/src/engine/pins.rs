//! The engine's part in `--pin`: it renders the handlers that a repair would owe, has the hosts' units checked, and
//! pins when the run is over.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::Pin;

use super::batch::{Batch, Ending};
use super::{Job, Run, Stage, Stop};
use crate::pinning;
use crate::playbook::Playbook;
use crate::report::{Event, Paragraph, Tone};

impl Batch<'_> {
    /// At the end of the batch, when every handler has been loaded and sees the variables that it would run with.
    pub(super) async fn render_handlers(&mut self) {
        for host in self.cursors.keys().cloned().collect::<Vec<_>>() {
            let Some(draft) = self.run.drafts.get(&host).filter(|draft| draft.is_enrolled()) else { continue };
            if self.cursors[&host].is_doomed() || self.run.unreachable.contains(&host) {
                continue;
            }
            let (is_remote, mut known) = (draft.is_remote(), HashMap::new());
            for mut notifications in draft.notifications() {
                let mut owed = BTreeMap::new();
                while let Some(name) = notifications.pop() {
                    for index in self.handlers.answering(&name) {
                        if let Entry::Vacant(slot) = known.entry(index) {
                            let result = match self.prepare(self.handlers.get(index).clone(), &host) {
                                Ok(launch) => Job { only_renders: true, ..self.job(&launch, &host) }.run().await,
                                Err(fault) => Stop::Failed(fault.error).into(),
                            };
                            slot.insert(pinning::handler(self.handlers.title(index), index, result, is_remote));
                        }
                        if owed.insert(index, known[&index].clone()).is_none() {
                            notifications.extend(known[&index].notify.iter().cloned());
                        }
                    }
                }
                self.run.drafts[&host].attach(owed.into_values());
            }
        }
    }

    /// Under `serial`, a host that is left with a dead unit must fail before the next batch begins.
    pub(super) async fn check_health(&mut self) {
        if self.stage.serial.is_none() {
            return;
        }
        let alive = |host: &&Name| !self.cursors[*host].is_doomed();
        let hosts = Vec::from_iter(self.cursors.keys().filter(alive).cloned());
        let lines = self.run.check_health(&hosts).await;
        let Some(pinning) = self.run.shared.options.pinning.as_ref().filter(|_| !lines.is_empty()) else { return };
        self.run.shared.reporter.report(&Event::Pin { baseline: &pinning.intention.baseline, lines: &lines });

        let lost = self.cursors.iter().filter(|(host, cursor)| cursor.is_doomed() || self.run.failed.contains(*host));
        let too_many =
            self.max_fail_percentage.is_some_and(|most| lost.count() as f64 * 100.0 > most * self.size as f64);
        if too_many || self.any_errors_fatal {
            self.run.shared.reporter.report(&Event::NoHostsLeft);
            self.ending = Some(Ending::Abort);
        }
    }
}

impl Run {
    /// Fails those of the hosts where a unit that the run wants started is down, and says why.
    async fn check_health(&mut self, hosts: &[Name]) -> Vec<Paragraph> {
        let is_due = |host: &&Name| !self.failed.contains(*host) && !self.unreachable.contains(*host);
        let due = hosts.iter().filter(is_due).filter(|_| !self.shared.options.check);
        let drafts = due.filter_map(|host| Some((host, self.drafts.get(host).filter(|draft| draft.is_enrolled())?)));
        let answers = join_all(drafts.map(async |(host, draft)| (host, draft.check_health(&self.shared).await))).await;
        let stops =
            Vec::from_iter(answers.into_iter().filter_map(|(host, answer)| Some((host.clone(), answer.err()?))));
        stops.into_iter().map(|(host, stop)| self.count_refusal(host, stop)).collect()
    }

    /// A host that cannot be pinned counts as failed.
    pub(super) async fn pin(&mut self, playbooks: &[Playbook], was_cut_short: bool) {
        let shared = self.shared.clone();
        let Some(pinning) = &shared.options.pinning else { return };
        let lost_before = &self.failed | &self.unreachable;
        let mut lines = self.check_health(&Vec::from_iter(self.drafts.keys().cloned())).await;
        let mut drafts = std::mem::take(&mut self.drafts);
        drafts.retain(|host, draft| draft.has_notes() && (lost_before.contains(host) || !self.failed.contains(host)));
        let has_remote = drafts.values().any(pinning::Draft::is_remote);
        let mut outsiders = Vec::new();
        drafts.retain(|host, draft| {
            let is_lost = self.failed.contains(host) || self.unreachable.contains(host);
            if is_lost && draft.is_enrolled() {
                lines.push(Paragraph::masked(Tone::Skipped, format!("not pinned: [{host}] => the run failed there")));
            } else if !is_lost && !draft.was_reached() {
                lines.push(Paragraph::masked(Tone::Skipped, format!("not pinned: [{host}] => no task ran there")));
            } else if !is_lost && !draft.is_enrolled() && (draft.is_remote() || !has_remote) {
                outsiders.push(host.to_string());
            }
            !is_lost && draft.is_enrolled()
        });

        let request = Pin {
            intention: Some(pinning.intention.clone()),
            merge: was_cut_short || pinning.is_partial.load(Ordering::Relaxed),
            preview: shared.options.check,
            ..Pin::default()
        };
        let playbook_names = Vec::from_iter(self.stages.iter().flat_map(Stage::playbooks));
        for draft in drafts.values_mut().filter(|_| request.merge) {
            // It is not known which of the plays that were not reached are for the host.
            let plays = playbooks.iter().flat_map(|playbook| &playbook.plays).filter(|_| was_cut_short);
            plays.for_each(|play| draft.outline_play(play));
            draft.name_playbooks(&playbook_names);
        }
        let pins = drafts.into_iter().map(async |(host, draft)| (host, draft.pin(&shared, request.clone()).await));
        let mut answers = Vec::new();
        for (host, answer) in join_all(pins).await {
            match answer {
                Ok(pinned) => answers.push((host, pinned)),
                Err(stop) => lines.push(self.count_refusal(host, stop)),
            }
        }
        lines.splice(..0, pinning::show(&answers, request.preview));
        shared.reporter.report(&Event::Pin { baseline: &pinning.intention.baseline, lines: &lines });
        if !outsiders.is_empty() {
            let warning = Error::new(format!("not enrolled, so nothing is pinned there: {}", outsiders.join(", ")));
            shared.screen.warn(&warning.hint("run `hostwright enroll` first"));
        }
    }

    fn count_refusal(&mut self, host: Name, stop: Stop) -> Paragraph {
        let (counters, line) = (self.stats.of(&host), format!("fatal: [{host}]"));
        match stop {
            Stop::Failed(error) => {
                counters.failed += 1;
                self.failed.insert(host);
                Paragraph::after(Tone::Failed, format!("{line}: FAILED! => not pinned: "), error.report())
            }
            Stop::Unreachable(cause) => {
                counters.unreachable += 1;
                self.unreachable.insert(host);
                Paragraph::after(Tone::Failed, format!("{line}: UNREACHABLE! => "), cause.to_string())
            }
        }
    }
}
