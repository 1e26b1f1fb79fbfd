//! The healer's part in an undo: the baselines go back too, and whatever then differs from them is suspended.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

use hostwright_host::claim::resource;
use hostwright_proto::baseline_change::Side;
use hostwright_proto::claim::Kind;
use hostwright_proto::discretion::Rule;
use hostwright_proto::ledger::Current;
use hostwright_proto::{Baseline, BaselineChange, Claim, Effect, Entry, Holder, JournalEntry, Ledger};
use prost::Message;

use super::claims::{self, touch};
use super::log::{self, Level};
use super::runs::snapshot;
use super::runs::suspensions::{self, Verdict};
use super::store::{self, blobs, envelope};
use super::{enrolment, lock, lock_enrolled, metrics, module_call, pin, plan, units};
use crate::history::keeper::{Direct, Keeper};
use crate::history::recorded::Recorded;
use crate::history::store::Store;
use crate::resident::settings::Settings;

fn rules_of(baseline: &Baseline) -> Vec<Rule> {
    let rule = |entry: &Entry| Rule {
        subjects: entry.claims.iter().map(claims::word).collect(),
        secrets: entry.secrets.clone(),
        hides: entry.no_log,
        time: 0,
    };
    baseline.entries.iter().filter(|entry| entry.no_log || !entry.secrets.is_empty()).map(rule).collect()
}

/// What the current baselines say must not be shown.
pub(crate) fn pinned_rules() -> Vec<Rule> {
    let ledger = store::ledger().unwrap_or_default();
    store::baselines(&ledger).unwrap_or_default().iter().flat_map(|(_, baseline)| rules_of(baseline)).collect()
}

fn find<'l>(ledger: &'l Ledger, name: &str) -> Option<&'l Current> {
    ledger.baselines.iter().find(|current| current.name == name)
}

/// Puts into an operation's journal the baselines that differ between two ledgers, before the second is written.
pub(super) fn record(journal: &mut Direct, before: &Ledger, after: &Ledger) -> io::Result<()> {
    let names = BTreeSet::from_iter(before.baselines.iter().chain(&after.baselines).map(|current| &current.name));
    for name in names.into_iter().filter(|name| find(before, name) != find(after, name)) {
        let mut change = BaselineChange { name: name.clone(), ..BaselineChange::default() };
        change.after = find(after, name).map(|current| keep(journal, current)).transpose()?;
        if let Some(current) = find(before, name)
            && let Ok(baseline) = store::baseline(current)
        {
            let side = change.before.insert(keep(journal, current)?);
            for blob in store::with_handlers(&baseline.entries).flat_map(|entry| &entry.blobs) {
                // One that is missing has made that baseline a damaged one, as it will be again.
                if journal.share(&blobs::path_of(blob), &blob.sha256).is_ok() {
                    side.blobs.push(blob.sha256.clone());
                }
            }
            rules_of(&baseline).into_iter().try_for_each(|rule| journal.withhold(rule))?;
        }
        journal.append(JournalEntry { baseline: Some(change), ..JournalEntry::default() })?;
    }
    Ok(())
}

fn keep(journal: &mut Direct, current: &Current) -> io::Result<Side> {
    let sha256 = journal.keep(&mut File::open(store::baseline_path(current))?, u64::MAX)?;
    Ok(Side { sha256, current: current.encode_to_vec(), blobs: Vec::new() })
}

fn load(history: &Store, side: &Side) -> io::Result<(Current, Baseline)> {
    Ok((Current::decode(&side.current[..])?, envelope::open(&fs::read(history.content_path(&side.sha256))?)?))
}

/// Why these cannot be taken back.
pub(crate) fn obstacles(history: &Store, changes: &[BaselineChange]) -> Vec<String> {
    let check = |change: &BaselineChange| {
        let mut sides = change.before.iter().chain(&change.after);
        sides.try_for_each(|side| load(history, side).map(drop))?;
        change.before.iter().flat_map(|side| &side.blobs).try_for_each(|sha256| history.open_content(sha256).map(drop))
    };
    let describe = |change: &BaselineChange| {
        Some(format!("cannot read the earlier baseline '{}': {}", change.name, check(change).err()?))
    };
    changes.iter().filter_map(describe).collect()
}

/// That of taking it back.
pub(crate) fn effect(change: &BaselineChange) -> Effect {
    use hostwright_host::effect::Effect;
    let claim = resource("baseline", &change.name);
    let effect = match change.before {
        Some(_) => Effect::create_or_update(change.after.is_some(), claim),
        None => Effect::delete(claim),
    };
    effect.journalled().into_parts().0
}

/// Why the units of these restarts have not stayed up.
pub(crate) fn watch(restarts: &[Effect]) -> Vec<String> {
    let units = restarts.iter().flat_map(|effect| &effect.claim).filter_map(claims::unit_of);
    let units = units.filter(|unit| !unit.contains('/')).map(Into::into).collect();
    units::watch(&units, None).into_iter().map(|down| down.why).collect()
}

/// The subjects of an undo, which may be very many.
struct Touched<'a> {
    paths: BTreeSet<&'a Path>,
    others: Vec<&'a Claim>,
}

impl<'a> Touched<'a> {
    fn of(all: &'a [Claim]) -> Self {
        let paths = all.iter().filter_map(claims::path_of).map(Path::new).collect();
        Self { paths, others: all.iter().filter(|claim| claims::path_of(claim).is_none()).collect() }
    }

    fn has(&self, claim: &Claim) -> bool {
        let Some(path) = claims::path_of(claim).map(Path::new) else {
            return self.others.iter().any(|other| touch(other, claim));
        };
        let is_tree = matches!(claim.kind, Some(Kind::File(_)));
        self.paths.range(path..).next().is_some_and(|next| *next == path || (is_tree && next.starts_with(path)))
    }
}

/// An undo's hold on an enrolled host.
pub(crate) struct Standstill {
    holder: Holder,
    _held: lock::Held,
}

impl Standstill {
    /// None on a host that is not enrolled.
    pub(crate) fn begin(holder: Holder) -> io::Result<Option<Self>> {
        if Settings::load()?.is_none() {
            return Ok(None);
        }
        let held = lock_enrolled(&holder)?;
        snapshot::close_abandoned();
        Ok(Some(Self { holder, _held: held }))
    }

    /// Before the first change, so that the healer fights no undo that is cut off.
    pub(crate) fn suspend(&self, touched: &[Claim]) -> io::Result<()> {
        let touched = Touched::of(touched);
        store::change_ledger(|ledger| {
            let before = ledger.clone();
            for (name, baseline) in store::baselines(&before)? {
                let claims = baseline.entries.iter().flat_map(|entry| &entry.claims);
                suspensions::add(ledger, name, claims.filter(|claim| touched.has(claim)), Some(&self.holder));
            }
            Ok(())
        })
    }

    /// The handlers that an undone run had notified in these seconds, and never run, have nothing left to do.
    pub(crate) fn settle_debts(&self, period: &RangeInclusive<i64>) -> io::Result<()> {
        store::notified::settle_within(period)
    }

    /// Puts the baselines back, and heals again what agrees with them. Returns the warnings about the rest.
    pub(crate) fn end(
        &self,
        touched: &[Claim],
        undone: &Recorded,
        history: &Store,
        journal: &mut Direct,
    ) -> io::Result<Vec<String>> {
        let (touched, changes) = (Touched::of(touched), &undone.baselines);
        store::change_ledger(|ledger| {
            let before = ledger.clone();
            for change in changes.iter().rev() {
                self.put_back(ledger, change, history, &touched)?;
            }
            record(journal, &before, ledger)
        })?;
        store::sweep();

        let (ledger, mut warnings, mut memory) = (store::ledger()?, Vec::new(), store::memory());
        // A run that was killed may have suspended more than it got to change.
        let is_ours = |by: &Holder| [&self.holder.run, &undone.operation.id].contains(&&by.run);
        let own = Vec::from_iter(ledger.suspensions.iter().filter(|one| one.by.as_ref().is_some_and(is_ours)).cloned());
        for (name, baseline) in &store::baselines(&ledger)? {
            let mut steps = plan::steps(&baseline.entries);
            steps.retain(|step| step.is_suspended(name, &own) || step.claims.iter().any(|claim| touched.has(claim)));
            memory.findings.retain(|finding| {
                finding.baseline != *name || !steps.iter().any(|step| step.subject() == finding.subject)
            });
            let verdict = Verdict::on(name, baseline, steps, module_call::is_right);
            store::change_ledger(|ledger| {
                verdict.lift(ledger);
                suspensions::add(ledger, name, &verdict.wrong, Some(&self.holder));
                Ok(())
            })?;
            warnings.extend(verdict.announce(Some(&self.holder), None, "it"));
        }
        memory.findings.retain(|finding| !changes.iter().any(|change| change.name == finding.baseline));
        // The next check says why, if these cannot be written.
        let _ = store::remember(&memory).and_then(|()| metrics::publish(&enrolment()?, &store::ledger()?, &memory));
        Ok(warnings)
    }

    fn put_back(
        &self,
        ledger: &mut Ledger,
        change: &BaselineChange,
        history: &Store,
        touched: &Touched,
    ) -> io::Result<()> {
        let name = &change.name;
        let [before, after] = [&change.before, &change.after].map(|side| side.as_ref().map(|side| load(history, side)));
        let (before, after) = (before.transpose()?, after.transpose()?.map(|(_, baseline)| baseline.entries));
        let now = find(ledger, name).map(|current| (current.clone(), store::baseline(current).unwrap_or_default()));
        let now_entries = now.as_ref().map(|(_, baseline)| baseline.entries.clone());
        let wanted = match now {
            _ if now_entries == after => before,
            // It has been unpinned since.
            None => return Ok(()),
            Some((current, baseline)) => {
                let before = before.map(|(_, baseline)| baseline.entries).unwrap_or_default();
                let entries = revert(baseline.entries, &before, &after.unwrap_or_default());
                Some((current, Baseline { entries, ..baseline }))
            }
        };
        let Some((current, baseline)) = wanted else {
            super::steer::forget(ledger, std::slice::from_ref(name));
            log::write(Level::Notice, &format!("unpinned {name}, by {}", self.holder.description));
            return Ok(());
        };
        for blob in store::with_handlers(&baseline.entries).flat_map(|entry| &entry.blobs) {
            if let Ok(mut kept) = history.open_content(&blob.sha256) {
                blobs::add(blob, None, |into| io::copy(&mut kept, into).map(drop))?;
            }
        }
        let is_claimed = |claim: &Claim| baseline.entries.iter().any(|entry| entry.claims.contains(claim));
        let mut lasting = ledger.suspensions.clone();
        lasting.retain(|one| one.baseline == *name && one.claim.as_ref().is_some_and(is_claimed));
        pin::commit(ledger, current, &baseline, &[])?;
        ledger.suspensions.extend(lasting);
        // None of these is healed before it has been seen to hold.
        for entry in &baseline.entries {
            let is_new = !now_entries.as_ref().is_some_and(|entries| entries.contains(entry));
            suspensions::add(
                ledger,
                name,
                entry.claims.iter().filter(|claim| is_new || touched.has(claim)),
                Some(&self.holder),
            );
        }
        log::write(Level::Notice, &format!("put back the earlier {name}, by {}", self.holder.description));
        Ok(())
    }
}

/// Takes one pin's changes out of a baseline that has been pinned again since.
fn revert(mut entries: Vec<Entry>, before: &[Entry], after: &[Entry]) -> Vec<Entry> {
    entries.retain(|entry| before.contains(entry) || !after.contains(entry));
    let mut place = 0;
    for old in before {
        match entries.iter().position(|entry| (&entry.key, &entry.claims) == (&old.key, &old.claims)) {
            Some(found) => place = found + 1,
            None if after.contains(old) => {}
            None => {
                entries.insert(place, old.clone());
                place += 1;
            }
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_pins_changes_go_back() {
        // The letter is the task, and the digit its version.
        let entries = |text: &str| {
            let entry = |word: &str| Entry { key: word[..1].into(), title: word.into(), ..Entry::default() };
            Vec::from_iter(text.split_whitespace().map(entry))
        };
        for (before, after, now, expected) in [
            ("a1 b1", "a2 b1", "a2 b1 c1", "a1 b1 c1"),
            ("a1 b1 c1", "a1 c1", "a1 c2", "a1 b1 c2"),
            ("a1", "a1 b1", "a1 b1 c1", "a1 c1"),
            ("a1", "a2", "a3", "a3"),
            ("a1 b1", "a2 b1", "a2", "a1"),
            ("a1", "a2", "a1", "a1"),
        ] {
            assert_eq!(revert(entries(now), &entries(before), &entries(after)), entries(expected), "{now}");
        }
    }
}
