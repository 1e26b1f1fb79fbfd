//! The engine's part in `--pin`: it renders the handlers that a repair would owe, and pins when the run is over.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::Pin;

use super::batch::Batch;
use super::{Job, Run, Stop};
use crate::pinning;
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
}

impl Run {
    /// A host that cannot be pinned counts as failed.
    pub(super) async fn pin(&mut self, was_cut_short: bool) {
        let shared = self.shared.clone();
        let Some(pinning) = &shared.options.pinning else { return };
        let mut drafts = std::mem::take(&mut self.drafts);
        let has_remote = drafts.values().any(pinning::Draft::is_remote);
        let (mut lines, mut outsiders) = (Vec::new(), Vec::new());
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
