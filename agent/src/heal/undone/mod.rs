//! The healer's part in an undo: the `baselines` go back too, and whatever then differs from them is suspended.

mod baselines;

use std::collections::BTreeSet;
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;

pub(super) use baselines::record;
pub(crate) use baselines::{effect, obstacles, pinned_rules};
use baselines::{find, load, revert};
use hostwright_proto::claim::Kind;
use hostwright_proto::{Baseline, BaselineChange, Claim, Effect, Holder, Ledger};

use super::claims::{self, touch};
use super::log::{self, Level};
use super::runs::snapshot;
use super::runs::suspensions::{self, Verdict};
use super::store::{self, blobs};
use super::{enrolment, lock, lock_enrolled, metrics, module_call, pin, plan, units};
use crate::history::keeper::Direct;
use crate::history::recorded::Recorded;
use crate::history::store::Store;
use crate::resident::settings::Settings;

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
