//! One repair: the copy of what is overwritten, the journal, the change, and the count that finds a second owner.

use std::collections::BTreeSet;
use std::time::Instant;

use hostwright_proto::memory::Repair;
use hostwright_proto::{Baseline, Handler, Trial};

use super::record::Repairs;
use super::{Check, Seen, deadline, former, handlers};
use crate::heal::log::Level;
use crate::heal::plan::Step;
use crate::heal::{fault, marks, module_call, now, store, units};

pub(super) const REPAIRS_A_DAY: usize = 3;
const DAY: i64 = 24 * 60 * 60;

impl Check<'_> {
    fn recent(&mut self, step: &Step) -> Option<&mut Repair> {
        let subject = step.subject();
        self.memory.recent.iter_mut().find(|repair| repair.claims == step.claims && repair.subject == subject)
    }

    /// For a step that has drifted. Once true, it stays so until a pin, `heal resume --suspended` or a reboot.
    pub(super) fn has_second_owner(&mut self, step: &Step) -> bool {
        self.recent(step).is_some_and(|repair| {
            // Nobody has touched the copy: its source has moved on.
            if !repair.marks.is_empty() && repair.marks == marks::of(step) {
                repair.times.clear();
            }
            repair.times.retain(|time| *time > now() - DAY);
            repair.second_owner |= repair.times.len() >= REPAIRS_A_DAY;
            repair.second_owner
        })
    }

    /// Keeps what a repair would overwrite, and notes which of the units that it may concern are up.
    fn prepare(
        &mut self,
        (name, baseline): (&str, &Baseline),
        step: &Step,
        seen: &Seen,
        notified: &[&Handler],
    ) -> Result<Trial, String> {
        let handlers = Vec::from_iter(notified.iter().copied().filter(|handler| handler.barred.is_none()).cloned());
        let mut own = units::wanted(step.entries().chain(handlers.iter().flat_map(|handler| &handler.entries)));
        own.extend(
            step.entries().flat_map(|entry| &entry.task).filter_map(hostwright_modules::restarts).map(Into::into),
        );
        let mut working = BTreeSet::new();
        if !own.is_empty() || !handlers.is_empty() {
            let all = &own | &units::wanted(&baseline.entries);
            // Each is asked about once, before any repair of this check can have started it.
            let unknown = all.iter().filter(|unit| !self.were_up.contains_key(*unit)).cloned().collect();
            let up = units::up(&unknown);
            self.were_up.extend(unknown.into_iter().map(|unit: String| (unit.clone(), up.contains(&unit))));
            working = all.into_iter().filter(|unit| self.were_up[unit]).collect();
        }
        let is_opaque = units::Restarts::of([], &handlers).is_opaque;
        let others =
            if is_opaque { self.running.get_or_insert_with(units::running_services).clone() } else { Vec::new() };
        let touched = seen.iter().flatten().flat_map(|drift| &drift.touched);
        Ok(Trial {
            baseline: name.into(),
            claims: step.claims.clone(),
            formers: former::save(step.claims.iter().chain(touched), &mut self.repairs)?,
            handlers,
            others,
            units: own.into_iter().collect(),
            working: working.into_iter().collect(),
        })
    }

    /// `notified` are the handlers of all the drift that this repair may put right. Returns whether it changed anything.
    pub(super) fn repair(
        &mut self,
        baseline: (&str, &Baseline),
        step: &Step,
        seen: &Seen,
        notified: &[&Handler],
    ) -> Result<bool, String> {
        self.deadline.renew(self.secrets.mask(&step.subject()), deadline::CHANGE);
        fault::point("before a repair");
        let touched = seen.iter().flatten().flat_map(|drift| &drift.touched);
        let recorder = self.repairs.begin(baseline.0, step, step.claims.iter().chain(touched));
        let prepared = self.prepare(baseline, step, seen, notified);
        let mut trial = prepared.inspect_err(|_| Repairs::end(&recorder, &[], true))?;
        let concerns_units = !trial.units.is_empty() || !trial.handlers.is_empty();
        let journalled = concerns_units.then(|| trial.clone());
        let owed = store::change_ledger(|ledger| {
            ledger.trials.extend(journalled.clone());
            Ok(handlers::owe(ledger, baseline.0, notified, step.at_once().unwrap_or(0)))
        });
        let outcome = owed.as_ref().map_err(ToString::to_string).and_then(|_| {
            fault::point("before the change");
            module_call::repair(step, &recorder)
        });
        fault::point("after the change");
        Repairs::end(&recorder, &trial.handlers, outcome.is_err());
        former::drop_needless(&mut trial.formers);
        let copies = former::describe(&trial.formers);
        let about = format!("{} ({}: {})", step.subject(), baseline.0, step.title());
        self.cleared.extend(trial.handlers.iter().map(|handler| handler.entries.clone()));

        let what = match outcome {
            Ok(Some(drift)) if drift.withheld.is_none() && drift.what.is_empty() => {
                seen.iter().flatten().map(|drift| drift.what.clone()).collect()
            }
            Ok(Some(drift)) if drift.withheld.is_none() => drift.what,
            unrepaired => {
                // Neither a failure nor another's repair, if it left the host as it was seen, calls for handlers.
                if unrepaired.is_ok() || self.look_again(step) == *seen {
                    let _ = handlers::forget(&owed.unwrap_or_default());
                    let _ = store::change_ledger(|ledger| {
                        Ok(ledger.trials.pop_if(|last| Some(&*last) == journalled.as_ref()))
                    });
                }
                if !copies.is_empty() {
                    self.note(Level::Trouble, &format!("partly repaired {about}{copies}"));
                }
                return unrepaired.map(|_| false);
            }
        };
        if concerns_units {
            self.last_action = Some(Instant::now());
        } else if !trial.formers.is_empty() {
            self.plain_repairs.push(trial);
        }
        let what = if what.is_empty() { "it was not as pinned" } else { &what };
        self.note(Level::Notice, &format!("repaired {about}: {what}{copies}"));
        for handler in notified {
            if let Some(why) = &handler.barred {
                self.note(Level::Trouble, &format!("did not run the handler '{}', which {why}", handler.title));
            }
        }
        self.memory.repairs += 1;
        let follows = step.entries().any(|entry| !entry.source.is_empty() || entry.download.is_some());
        let marks = if follows { marks::of(step) } else { Vec::new() };
        match self.recent(step) {
            Some(repair) => {
                repair.times.push(now());
                repair.marks = marks;
            }
            None => {
                let (subject, claims) = (step.subject(), step.claims.clone());
                self.memory.recent.push(Repair { subject, claims, times: vec![now()], second_owner: false, marks });
            }
        }
        Ok(true)
    }
}
