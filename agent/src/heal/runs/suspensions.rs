//! Adds and lifts suspensions, and tells the run and the log of them.

use std::io;

use hostwright_proto::ledger::Suspension;
use hostwright_proto::{Baseline, Claim, Holder, Intention, Ledger};

use crate::heal::log::{self, Level};
use crate::heal::plan::{self, Step};
use crate::heal::secrets::Secrets;
use crate::heal::{claims, module_call, now, store};

/// More things than this share one warning.
const WARNINGS_LIMIT: usize = 8;

pub(in crate::heal) fn add<'c>(
    ledger: &mut Ledger,
    baseline: &str,
    claims: impl IntoIterator<Item = &'c Claim>,
    by: Option<&Holder>,
) {
    for claim in claims {
        // What a run has made of it is no longer the healer's to take back.
        ledger.trials.retain(|trial| !trial.claims.iter().any(|own| claims::touch(own, claim)));
        let (baseline, claim) = (baseline.to_owned(), Some(claim.clone()));
        if !ledger.suspensions.iter().any(|known| known.baseline == baseline && known.claim == claim) {
            let (by, since) = (by.cloned(), now());
            ledger.suspensions.push(Suspension { baseline, claim, by, since, taken_back: String::new() });
        }
    }
}

/// How a run has left those of a baseline's claims that it had to do with.
pub(in crate::heal) struct Verdict<'a> {
    pub(super) name: &'a str,
    pub(super) baseline: &'a Baseline,
    pub(super) right: Vec<Claim>,
    pub(in crate::heal) wrong: Vec<Claim>,
}

impl<'a> Verdict<'a> {
    pub(in crate::heal) fn on(
        name: &'a str,
        baseline: &'a Baseline,
        steps: Vec<Step>,
        is_right: impl Fn(&Step) -> bool,
    ) -> Self {
        let (right, wrong): (Vec<Step>, Vec<Step>) = steps.into_iter().partition(is_right);
        let [right, wrong] = [right, wrong].map(|steps| steps.into_iter().flat_map(|step| step.claims).collect());
        Self { name, baseline, right, wrong }
    }

    pub(in crate::heal) fn lift(&self, ledger: &mut Ledger) {
        let is_right = |claim: &Claim| self.right.contains(claim) && !self.wrong.contains(claim);
        ledger.suspensions.retain(|one| one.baseline != self.name || !one.claim.as_ref().is_some_and(is_right));
    }

    /// Logs what is wrong and returns the warnings, unless the run is about to pin that baseline or take from it.
    pub(in crate::heal) fn announce(
        &self,
        by: Option<&Holder>,
        intention: Option<&Intention>,
        it: &str,
    ) -> Vec<String> {
        let name = self.name;
        let is_intended = |run: &Intention| run.baseline == name || run.take_over.iter().any(|taken| taken == name);
        if self.wrong.is_empty() || intention.is_some_and(is_intended) {
            return Vec::new();
        }
        let mut secrets = Secrets::default();
        secrets.learn(self.baseline);
        let mut subjects = Vec::from_iter(self.wrong.iter().map(claims::word));
        subjects.dedup();
        if subjects.len() > WARNINGS_LIMIT {
            subjects = vec![claims::words(&self.wrong)];
        }
        let by = by.map_or("a run", |holder| &holder.description);
        let announce = |subject: String| {
            let subject = secrets.mask(&subject);
            log::write(Level::Notice, &format!("suspended {subject} ({name}): changed by {by}"));
            format!(
                "this run changes {subject}, which the baseline '{name}' has pinned; \
                 {it} is not healed until the next `--pin {name}` or `heal resume --suspended`"
            )
        };
        subjects.into_iter().map(announce).collect()
    }
}

/// After a run's pin: lifts its suspensions in other baselines, where the new one has made them right.
pub(in crate::heal) fn lift_those_of(run: &str) -> io::Result<Ledger> {
    let ledger = store::ledger()?;
    let own = ledger.suspensions.iter().filter(|one| one.by.as_ref().is_some_and(|by| by.run == run));
    let own = Vec::from_iter(own.cloned());
    if own.is_empty() {
        return Ok(ledger);
    }
    for (name, baseline) in &store::baselines(&ledger)? {
        let mut steps = plan::steps(&baseline.entries);
        steps.retain(|step| step.is_suspended(name, &own));
        let verdict = Verdict::on(name, baseline, steps, module_call::is_right);
        store::change_ledger(|ledger| {
            verdict.lift(ledger);
            Ok(())
        })?;
    }
    store::ledger()
}
