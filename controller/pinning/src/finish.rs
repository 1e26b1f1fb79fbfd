//! Has the hosts' units checked, and pins when the run is over.

use std::collections::HashSet;

use futures_util::future::join_all;
use hostwright_engine::{Conclusion, EndedRun, Event, Refusals, Shared, Stop};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::{Pin, Pinned};
use hostwright_screen::{Paragraph, Tone};

use crate::draft::{Draft, Drafts};
use crate::show::{refusal, show};

/// Refuses those of the hosts where a unit that the run wants started is down.
pub(crate) async fn check_health(shared: &Shared, drafts: &Drafts, hosts: &[Name]) -> Refusals {
    if shared.options.check {
        return Refusals::new();
    }
    let enrolled = hosts.iter().filter_map(|host| Some((host, drafts.get(host).filter(|draft| draft.is_enrolled())?)));
    let answers = join_all(enrolled.map(async |(host, draft)| (host, draft.check_health(shared).await))).await;
    answers.into_iter().filter_map(|(host, answer)| Some((host.clone(), answer.err()?))).collect()
}

pub(crate) fn report_refusals(shared: &Shared, baseline: &str, refusals: &Refusals) {
    if !refusals.is_empty() {
        shared.reporter.report(&Event::Pin {
            baseline,
            lines: &Vec::from_iter(refusals.iter().map(refusal)),
            pruned: &[],
        });
    }
}

/// Returns the hosts that were pruned, and those that cannot be pinned.
pub(crate) async fn pin(
    shared: &Shared,
    baseline: &str,
    run: EndedRun<'_>,
    mut drafts: Drafts,
    request: Pin,
) -> Conclusion {
    let mut lost = run.lost;
    let survivors = Vec::from_iter(drafts.keys().filter(|host| !lost.contains(*host)).cloned());
    let mut refusals = check_health(shared, &drafts, &survivors).await;
    let mut lines = Vec::from_iter(refusals.iter().map(refusal));
    let mut unhealthy = HashSet::new();
    for (host, stop) in &refusals {
        match stop {
            Stop::Failed(_) => unhealthy.insert(host.clone()),
            Stop::Unreachable(_) => lost.insert(host.clone()),
        };
    }
    drafts.retain(|host, draft| draft.has_notes() && !unhealthy.contains(host));
    let outsiders = keep_pinnable(&mut drafts, &lost, &mut lines);

    if request.merge {
        for draft in drafts.values_mut() {
            // It is not known which of the plays that were not reached are for the host.
            if run.was_cut_short {
                run.playbooks.iter().flat_map(|playbook| &playbook.plays).for_each(|play| draft.outline_play(play));
            }
            draft.name_playbooks(&run.file_names);
        }
    }
    let mut answers = Vec::new();
    for (host, answer) in pin_in_turns(shared, drafts, &request).await {
        match answer {
            Ok(pinned) => answers.push((host, pinned)),
            Err(stop) => {
                let refused = (host, stop);
                lines.push(refusal(&refused));
                refusals.push(refused);
            }
        }
    }
    lines.splice(..0, show(&answers, &request));
    let pruned = answers.into_iter().map(|(host, pinned)| (host, pinned.pruned));
    let pruned = Vec::from_iter(pruned.filter(|(_, things)| !things.is_empty()));
    shared.reporter.report(&Event::Pin { baseline, lines: &lines, pruned: &pruned });
    if !outsiders.is_empty() {
        let warning = Error::new(format!("not enrolled, so nothing is pinned there: {}", outsiders.join(", ")));
        shared.screen.warn(&warning.hint("run `hostwright enroll` first"));
    }
    Conclusion { changed: pruned.into_iter().map(|(host, _)| host).collect(), refusals }
}

/// Pruning restarts units, so it keeps to `serial`. After a host has failed at it, the others are only pinned.
async fn pin_in_turns(shared: &Shared, drafts: Drafts, request: &Pin) -> Vec<(Name, Result<Pinned, Stop>)> {
    let limit = drafts.values().filter_map(Draft::at_once).min().filter(|_| request.prune && !request.preview);
    let (mut waiting, mut answers) = (drafts.into_iter().peekable(), Vec::<(Name, Result<Pinned, Stop>)>::new());
    while waiting.peek().is_some() {
        let prune = request.prune && answers.iter().all(|(_, answer)| answer.is_ok());
        let turn = waiting.by_ref().take(limit.map_or(usize::MAX, |limit| limit as usize));
        let pins = turn.map(async |(host, draft)| (host, draft.pin(shared, Pin { prune, ..request.clone() }).await));
        answers.extend(join_all(pins).await);
    }
    answers
}

/// Drops the drafts that have nowhere to go, and says why in `lines`. Returns the hosts that are not enrolled.
fn keep_pinnable(drafts: &mut Drafts, lost: &HashSet<Name>, lines: &mut Vec<Paragraph>) -> Vec<String> {
    let has_remote = drafts.values().any(Draft::is_remote);
    let mut outsiders = Vec::new();
    for (host, draft) in drafts.iter() {
        if lost.contains(host) {
            if draft.is_enrolled() {
                lines.push(Paragraph::masked(Tone::Skipped, format!("not pinned: [{host}] => the run failed there")));
            }
        } else if !draft.was_reached() {
            lines.push(Paragraph::masked(Tone::Skipped, format!("not pinned: [{host}] => no task ran there")));
        } else if !draft.is_enrolled() && (draft.is_remote() || !has_remote) {
            outsiders.push(host.to_string());
        }
    }
    drafts.retain(|host, draft| !lost.contains(host) && draft.is_enrolled());
    outsiders
}
