//! After the repairs and their handlers: sees that the units stay up, and takes back what has broken one.

use std::collections::BTreeSet;
use std::io;

use hostwright_proto::finding::Kind;
use hostwright_proto::ledger::Suspension;
use hostwright_proto::{Finding, Handler, Holder, Trial};

use super::handlers::{self, Ran};
use super::record::Repairs;
use super::{Check, deadline, former};
use crate::heal::log::Level;
use crate::heal::units::{self, Down};
use crate::heal::{claims, fault, module_call, now, pauses, store};
use crate::resident::tool;

impl Check<'_> {
    /// The trials come from the ledger, so that those of a check that was killed are seen through.
    pub(super) fn conclude_trials(&mut self, ran: &Ran) -> io::Result<()> {
        let ledger = store::ledger()?;
        let mut trials = ledger.trials.clone();
        let is_due = |trial: &Trial| {
            trial.handlers.iter().any(|handler| ran.failure(handler).is_some())
                || !trial.handlers.iter().any(|handler| ran.is_held(handler))
        };
        trials.retain(is_due);
        if trials.is_empty() || self.hold(&ledger, None).is_some() {
            return Ok(());
        }
        self.deadline.renew("the units of a repair".into(), deadline::CHANGE);
        let concerned: BTreeSet<String> = trials.iter().flat_map(|trial| trial.units.clone()).collect();
        let mut working: BTreeSet<String> = trials.iter().flat_map(|trial| trial.working.clone()).collect();
        working.extend(units::disturbed(&trials.iter().flat_map(|trial| trial.others.clone()).collect(), self.began));
        let has_acted = self.last_action.is_some();
        fault::point("before the units are watched");
        let mut down = units::watch(&(&concerned | &working), self.last_action);
        // Somebody may well stop a unit meanwhile, or be at work on it.
        down.retain(|down| !pauses::spared_units(&ledger).contains(&down.unit));
        down.retain(|down| !down.is_clean || (has_acted && concerned.contains(&down.unit)));
        // A unit whose settings fail their test or a reload would not survive its next start.
        for (trial, handler) in trials.iter().flat_map(|trial| trial.handlers.iter().map(move |one| (trial, one))) {
            let Some(error) = ran.failure(handler) else { continue };
            let named = units::wanted(&handler.entries);
            let is_meant = |unit: &&String| working.contains(*unit) && (named.is_empty() || named.contains(*unit));
            for unit in trial.units.iter().filter(is_meant) {
                if !down.iter().any(|known| known.unit == *unit) {
                    let why = format!("the handler '{}' failed: {error}", handler.title);
                    down.push(Down { unit: unit.clone(), why, is_clean: false });
                }
            }
        }
        let (broken, never_up): (Vec<Down>, Vec<Down>) =
            down.into_iter().partition(|down| working.contains(&down.unit));
        for Down { unit, why, .. } in never_up {
            let baseline = trials.iter().find(|trial| trial.units.contains(&unit)).map(|trial| trial.baseline.clone());
            self.fail(baseline.unwrap_or_default(), &unit, format!("after a repair {why}"));
        }
        if !broken.is_empty() {
            self.recover(&trials, &broken, ran)?;
        }
        store::change_ledger(|ledger| {
            ledger.trials.retain(|trial| !trials.contains(trial));
            Ok(())
        })
    }

    fn fail(&mut self, baseline: String, unit: &str, detail: String) {
        self.memory.failures += 1;
        self.failures.push(self.secrets.mask(&detail));
        let (kind, subject) = (Kind::Failed.into(), format!("unit {unit}"));
        self.found.push(Finding { kind, baseline, subject, detail, ..Finding::default() });
    }

    /// Takes back the repairs that restarted the broken units, and if that is not enough, all the others.
    fn recover(&mut self, trials: &[Trial], broken: &[Down], ran: &Ran) -> io::Result<()> {
        let names: BTreeSet<String> = broken.iter().map(|down| down.unit.clone()).collect();
        let restarts_one = |trial: &&Trial| trial.units.iter().any(|unit| names.contains(unit));
        let (mut suspects, mut others): (Vec<&Trial>, Vec<&Trial>) = trials.iter().partition(restarts_one);
        if suspects.is_empty() {
            suspects = std::mem::take(&mut others);
        }
        let plain = std::mem::take(&mut self.plain_repairs);
        others.extend(&plain);
        let mut down = self.take_back(&suspects, broken, ran)?;
        if !down.is_empty() && !others.is_empty() {
            down = self.take_back(&others, broken, ran)?;
        }
        let baseline = suspects.first().map(|trial| trial.baseline.clone()).unwrap_or_default();
        for Down { unit, why, .. } in &down {
            self.fail(baseline.clone(), unit, format!("even with the repairs taken back, {why}"));
        }
        for unit in names.iter().filter(|unit| !down.iter().any(|down| down.unit == **unit)) {
            self.note(Level::Notice, &format!("{unit} is up again"));
        }
        Ok(())
    }

    /// Returns the units that are still down.
    fn take_back(&mut self, trials: &[&Trial], down: &[Down], ran: &Ran) -> io::Result<Vec<Down>> {
        let broken: &BTreeSet<String> = &down.iter().map(|down| down.unit.clone()).collect();
        self.deadline.renew("taking a repair back".into(), deadline::CHANGE);
        let mut handlers: Vec<&Handler> = Vec::new();
        for handler in trials.iter().flat_map(|trial| &trial.handlers) {
            if !handlers.iter().any(|known| known.entries == handler.entries) {
                handlers.push(handler);
            }
        }
        handlers.sort_by_key(|handler| handlers::rank(handler));
        // First, so that no later check makes the repair again, whatever becomes of this one.
        give_up(trials, down)?;
        fault::point("before a repair is taken back");
        for trial in trials.iter().rev() {
            let recorder = self.repairs.begin_other(&trial.baseline, "Take back the repair", &trial.claims);
            let restored = trial.formers.iter().rev().try_for_each(|former| former::restore(former, &mut self.repairs));
            Repairs::end(&recorder, &[], restored.is_err());
            let subject = format!("{} ({})", claims::words(&trial.claims), trial.baseline);
            let why = why_for(trial, down);
            match restored {
                Ok(()) => self.note(Level::Trouble, &format!("took back the repair of {subject}: after it {why}")),
                Err(error) => self.note(Level::Trouble, &format!("cannot take back the repair of {subject}: {error}")),
            }
            self.memory.failures += 1;
        }
        fault::point("after a repair is taken back");

        // The units' own state tells below whether these have worked.
        let systemctl =
            |arguments: &[&str]| drop(tool::run(hostwright_host::step::Step::new("systemctl").args(arguments)));
        if trials.iter().flat_map(|trial| &trial.formers).any(|former| former.path.contains("/systemd/")) {
            systemctl(&["daemon-reload"]);
        }
        broken.iter().for_each(|unit| systemctl(&["reset-failed", "--", unit]));
        // One that never ran has nothing to make up for.
        let mut again = handlers.iter().filter(|handler| !ran.is_held(handler));
        let _ = again.try_for_each(|handler| module_call::run_handler(&handler.entries, &mut Vec::new()));
        for unit in broken - &units::up(broken) {
            systemctl(&["reset-failed", "--", &unit]);
            systemctl(&["restart", "--", &unit]);
        }
        let standing =
            store::ledger()?.trials.into_iter().filter(|other| trials.iter().all(|own| own.claims != other.claims));
        let still_owed = Vec::from_iter(standing.flat_map(|other| other.handlers));
        handlers.retain(|handler| !ran.is_held(handler) || !still_owed.contains(handler));
        handlers::forget(&handlers)?;
        let is_moot = |finding: &Finding| handlers.iter().any(|handler| finding.subject == handlers::subject(handler));
        self.found.retain(|finding| !is_moot(finding));
        Ok(units::watch(broken, None))
    }
}

/// What has become of the trial's own units, or else of any.
fn why_for(trial: &Trial, down: &[Down]) -> String {
    let is_own = |down: &Down| trial.units.contains(&down.unit);
    let has_own = down.iter().any(is_own);
    Vec::from_iter(down.iter().filter(|down| !has_own || is_own(down)).map(|down| down.why.as_str())).join("; ")
}

fn give_up(trials: &[&Trial], down: &[Down]) -> io::Result<()> {
    store::change_ledger(|ledger| {
        for trial in trials {
            for claim in &trial.claims {
                let (baseline, claim) = (trial.baseline.clone(), Some(claim.clone()));
                ledger.suspensions.retain(|known| known.baseline != baseline || known.claim != claim);
                let by = Some(Holder { description: "the healer".into(), ..Holder::default() });
                ledger.suspensions.push(Suspension {
                    baseline,
                    claim,
                    by,
                    since: now(),
                    taken_back: why_for(trial, down),
                });
            }
        }
        Ok(())
    })
}
