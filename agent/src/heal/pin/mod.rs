//! Turns a run's draft into a baseline, and commits it.

mod checkup;
mod classes;
mod leftovers;
mod merge;
mod premises;
mod verify;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::Path;

use hostwright_host::Link;
use hostwright_proto::ledger::Current;
use hostwright_proto::pinned::Verdict;
use hostwright_proto::{Baseline, Blob, Claim, Class, Entry, Intention, Ledger, Pin, Pinned};
use leftovers::Playbook;
use merge::Merged;

use super::check::holds;
use super::claims::{self, any, overlap, touch};
use super::log::{self, Level};
use super::report::{check_name, in_turns};
use super::runs::{snapshot, suspensions};
use super::store::{self, blobs};
use super::{commits, enrolment, fault, lock_enrolled, metrics, module_call, mounts, now, owners, plan, undone};
use crate::history::keeper::Direct;
use crate::history::store::Store;

pub(crate) use checkup::checkup;

const DRAFT_LIMIT: u64 = 256 << 20;

/// Files on the host that hold some content, by its SHA-256.
type Holders = HashMap<Vec<u8>, String>;

pub(crate) fn pin(request: Pin, link: &dyn Link) -> io::Result<Pinned> {
    let settings = enrolment()?;
    let (intention, holder) =
        (request.intention.clone().unwrap_or_default(), request.holder.clone().unwrap_or_default());
    let name = &check_name(&intention.baseline).map_err(io::Error::other)?;
    let _held = (!request.preview).then(|| lock_enrolled(&holder)).transpose()?;
    fault::point("before the draft is read");
    let draft = fetch_draft(request.draft.as_ref(), link)?;
    if !request.preview {
        snapshot::close_abandoned();
    }
    let ledger = store::ledger()?;
    if let Some(refusal) = commits::refusal(&ledger, request.not_behind.as_ref()) {
        return Err(io::Error::other(refusal));
    }
    let mut pinned = Pinned::default();
    let mut earlier = earlier_entries(&ledger, name, &mut pinned.warnings)?;
    let claimed_before: Vec<Claim> = earlier.iter().flat_map(|entry| entry.claims.clone()).collect();

    let mut playbook = Playbook::new(&request, &earlier, draft.outline.clone(), draft.unpinned);
    if let Some(outline) = draft.outline.as_ref().filter(|_| request.merge) {
        earlier.retain(|entry| merge::is_still_written(entry, outline));
    }

    let (mut holders, mut drafted) = (Holders::new(), draft.entries);
    let (skipped, unfixed) = (premises::skipped(&drafted), premises::unfixed_sources(&drafted));
    let mut fresh = Vec::new();
    for (entry, unfixed) in drafted.drain(..).zip(unfixed) {
        let mut prepared = prepare(entry, request.preview, &mut holders);
        if let Some(source) = unfixed {
            prepared.iter_mut().for_each(|entry| premises::watch_unless_followed(entry, &source, request.preview));
        }
        fresh.extend(prepared);
    }
    let mounted = mounts::Mounts::now();
    fresh.iter_mut().for_each(|entry| entry.mount_points = mounted.under(entry));
    playbook.learn(&fresh);
    let mut merged = merge::merge(earlier, fresh, request.merge);
    premises::apply(&mut merged, &skipped, request.preview);
    if !request.preview {
        let was_skipped = |entry: &Entry| skipped.iter().any(|skipped| merge::is_within(entry, &skipped.key));
        let fresh = merged.iter().filter(|one| one.is_fresh || was_skipped(&one.entry));
        let fresh = fresh.flat_map(|one| &one.entry.claims);
        let suspended = ledger.suspensions.iter().filter(|suspension| suspension.baseline == *name);
        let changed: Vec<Claim> = fresh.chain(suspended.flat_map(|suspension| &suspension.claim)).cloned().collect();
        store_content(&merged, &holders, link).inspect_err(|_| store::sweep())?;
        merged = verify::verify(merged, &changed);
    }
    let entries = conclude(merged, &mut pinned.verdicts);
    let still: HashSet<String> = entries.iter().flat_map(|entry| &entry.claims).map(claims::word).collect();
    let dropped = claimed_before.iter().filter(|old| !entries.iter().any(|entry| entry.claims.contains(old)));
    let dropped =
        dropped.map(claims::word).map(|word| if still.contains(&word) { format!("part of {word}") } else { word });
    pinned.dropped = Vec::from_iter(BTreeSet::from_iter(dropped));

    let taken = take_from_others(&ledger, &intention, &entries, &mut pinned.warnings);
    let taken = taken.and_then(|taken| playbook.settle((&ledger, &entries), &mut pinned).map(|()| taken));
    if request.preview {
        return taken.map(|_| pinned);
    }
    let source = commits::to_keep(&ledger, name, request.commit.clone());
    let current =
        Current { name: name.clone(), pinned_at: now(), pinned_by: holder.description, generation: 0, commit: source };
    let (by, count) = (current.pinned_by.clone(), entries.len());
    let baseline = Baseline { entries, kubelet: holds::kubelet_version(), ..Baseline::default() };
    let committed = taken.and_then(|taken| {
        store::change_ledger(|ledger| {
            let (before, after) = (ledger.clone(), commit(ledger, current, &baseline, &taken)?);
            // A run that has changed nothing has no journal.
            let journal = Direct::find(&Store::own()?, &holder.run);
            let recorded = journal.map_or(Ok(()), |mut journal| undone::record(&mut journal, &before, &after));
            pinned
                .warnings
                .extend(recorded.err().map(|error| format!("an undo cannot put the baseline back: {error}")));
            Ok(after)
        })
    });
    store::sweep();
    let ledger = committed?;
    let ledger = suspensions::lift_those_of(&holder.run).unwrap_or(ledger);
    log::write(Level::Notice, &format!("pinned {name}: {count} entries, by {by}"));

    let mut memory = store::memory();
    let steps = plan::steps(&baseline.entries);
    let is_ours = |claims: &[Claim]| steps.iter().any(|step| any(touch, &step.claims, claims));
    memory.recent.retain(|repair| !is_ours(&repair.claims));
    memory.hangs.clear();
    memory.findings.retain(|finding| finding.baseline != *name);
    let published = store::remember(&memory).and_then(|()| metrics::publish(&settings, &ledger, &memory));
    pinned.warnings.extend(published.err().map(|error| error.to_string()));
    Ok(pinned)
}

fn fetch_draft(draft: Option<&Blob>, link: &dyn Link) -> io::Result<Baseline> {
    let draft = draft.filter(|draft| draft.size <= DRAFT_LIMIT);
    let draft = draft.ok_or_else(|| io::Error::other(format!("the run's tasks are over {} MiB", DRAFT_LIMIT >> 20)))?;
    let mut bytes = Vec::new();
    link.fetch(draft, &mut bytes)?;
    store::decode_whole(&bytes).map_err(|error| io::Error::other(format!("cannot read the run's tasks: {error}")))
}

fn earlier_entries(ledger: &Ledger, name: &str, warnings: &mut Vec<String>) -> io::Result<Vec<Entry>> {
    match ledger.baselines.iter().find(|current| current.name == name).map(store::baseline).transpose() {
        Ok(baseline) => Ok(baseline.unwrap_or_default().entries),
        Err(error) if store::is_lost(&error) => {
            warnings.push(format!("{error}; only this run's tasks are pinned"));
            Ok(Vec::new())
        }
        Err(error) => Err(error),
    }
}

/// Gives a draft's entry its pinned form, claims and class.
fn prepare(mut entry: Entry, is_preview: bool, holders: &mut Holders) -> Vec<Entry> {
    let as_it_came = |entry: Entry| Entry { claims: claims::of(&entry), ..entry };
    let uncovered =
        |entry, why: String| vec![Entry { class: Class::Uncovered.into(), reason: why, ..as_it_came(entry) }];
    if entry.task.is_none() || entry.class() == Class::Uncovered {
        return vec![as_it_came(entry)];
    } else if let Some(why) = classes::never_pinned(&entry) {
        return uncovered(entry, why.into());
    }
    entry.handlers.iter_mut().for_each(classes::vet);
    entry.handlers.retain(|handler| handler.barred.is_some() || !handler.entries.is_empty());
    let mut entries = match module_call::pinned_form(&entry) {
        Ok((entries, sources)) => {
            holders.extend(sources.into_iter().map(|source| (source.sha256, source.path)));
            entries
        }
        // What an earlier task would have made is not there yet.
        Err(_) if is_preview => vec![as_it_came(entry)],
        Err(error) => return uncovered(entry, error),
    };
    for entry in &mut entries {
        let (class, reason) = classes::of(entry);
        (entry.class, entry.reason) = (class.into(), reason);
        entry.blobs.retain(|blob| blob.size <= blobs::SIZE_LIMIT);
    }
    entries
}

fn store_content(merged: &[Merged], holders: &Holders, link: &dyn Link) -> io::Result<()> {
    let covered = merged.iter().filter(|one| one.is_fresh && one.entry.class() != Class::Uncovered);
    let named = covered.flat_map(|one| store::with_handlers(std::slice::from_ref(&one.entry)));
    let mut seen = HashSet::new();
    named
        .flat_map(|entry| &entry.blobs)
        .filter(|blob| seen.insert(&blob.sha256))
        .try_for_each(|blob| blobs::add(blob, holders.get(&blob.sha256).map(Path::new), |into| link.fetch(blob, into)))
}

/// The entries to store, and a verdict for each task of this run.
fn conclude(merged: Vec<Merged>, verdicts: &mut Vec<Verdict>) -> Vec<Entry> {
    let (mut entries, fresh): (Vec<Entry>, Vec<bool>) = merged.into_iter().map(|one| (one.entry, one.is_fresh)).unzip();
    classes::watch_orphaned_edits(&mut entries);
    let mut classes = vec![None; entries.len()];
    for step in plan::steps(&entries) {
        let class = match (step.watched(), step.at_once().filter(|_| classes::may_restart(&step))) {
            (Some(why), _) => (Class::Watched, why.to_owned()),
            (None, Some(limit)) => (Class::Repaired, format!("not on the timer, but {}", in_turns(limit))),
            (None, None) => (Class::Repaired, String::new()),
        };
        for (index, _) in &step.members {
            classes[*index].get_or_insert_with(|| class.clone());
        }
    }
    for ((entry, class), is_fresh) in entries.iter_mut().zip(classes).zip(fresh) {
        let (class, reason) = class.unwrap_or_else(|| match entry.class() {
            Class::Uncovered => (Class::Uncovered, entry.reason.clone()),
            _ => (Class::Uncovered, "a later task replaces it".into()),
        });
        let verdict = Verdict { title: entry.title.clone(), class: class.into(), reason: reason.clone(), count: 1 };
        (entry.class, entry.reason) = (class.into(), reason);
        let mut of_task = verdicts.iter_mut().rev().take_while(|other| other.title == verdict.title);
        match of_task.find(|other| (other.class, &other.reason) == (verdict.class, &verdict.reason)) {
            _ if !is_fresh => {}
            Some(same) => same.count += 1,
            None => verdicts.push(verdict),
        }
    }
    entries.retain(|entry| entry.class() != Class::Uncovered);
    entries
}

/// The other baselines that lose claims to these entries, as they will be. Without `--take-over` that is refused.
fn take_from_others(
    ledger: &Ledger,
    intention: &Intention,
    entries: &[Entry],
    warnings: &mut Vec<String>,
) -> io::Result<Vec<(Current, Baseline)>> {
    let mut taken = Vec::new();
    for current in ledger.baselines.iter().filter(|current| current.name != intention.baseline) {
        let mut other = match store::baseline(current) {
            Err(error) if store::is_lost(&error) => continue,
            other => other?,
        };
        let rival = |theirs: &Entry| entries.iter().find(|ours| owners::differ(ours, theirs, &module_call::is_right));
        let (mut left, mut lost) = (Vec::new(), Vec::new());
        for theirs in std::mem::take(&mut other.entries) {
            match rival(&theirs) {
                None => left.push(theirs),
                Some(ours) if !intention.take_over.contains(&current.name) => {
                    return Err(io::Error::other(owners::refusal(ours, &current.name, &theirs)));
                }
                Some(_) => {
                    for part in owners::parts(&theirs) {
                        if rival(&part).is_some() { lost.extend(part.claims) } else { left.push(part) }
                    }
                }
            }
        }
        if !lost.is_empty() {
            warnings.push(format!("'{}' gives up {}", current.name, claims::words(&lost)));
            taken.push((current.clone(), Baseline { entries: left, ..other }));
        }
    }
    Ok(taken)
}

pub(super) fn commit(
    ledger: &mut Ledger,
    current: Current,
    baseline: &Baseline,
    taken: &[(Current, Baseline)],
) -> io::Result<Ledger> {
    ledger.suspensions.retain(|suspension| suspension.baseline != current.name);
    ledger.trials.retain(|trial| trial.baseline != current.name);
    // What is still owed is the handler as the playbook has it now.
    ledger.owed.retain_mut(|owed| {
        if owed.baseline != current.name {
            return true;
        }
        let mut handlers = baseline.entries.iter().flat_map(|entry| &entry.handlers);
        let title = owed.handler.take().unwrap_or_default().title;
        owed.handler = handlers.find(|handler| handler.title == title && handler.barred.is_none()).cloned();
        owed.failures = 0;
        owed.handler.is_some()
    });
    store::add_baseline(ledger, current, baseline)?;
    for (current, rest) in taken {
        let is_left =
            |claim: &Claim| rest.entries.iter().flat_map(|entry| &entry.claims).any(|own| overlap(own, claim));
        ledger.suspensions.retain(|one| one.baseline != current.name || one.claim.as_ref().is_some_and(is_left));
        store::add_baseline(ledger, current.clone(), rest)?;
    }
    Ok(ledger.clone())
}
