//! The healer: one check of every baseline.
//!
//! It `looks` at each step. A drifted one gets a `repair`, unless one of the `holds` or `refusals` applies. Then the
//! `handlers` run, and the `trials` see whether the units stay up. If one does not,
//! the `former` state is put back. `record` puts all that into the host's history.

mod deadline;
mod former;
mod handlers;
pub(super) mod holds;
mod looks;
mod record;
mod refusals;
mod repair;
mod trials;

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::Instant;

use deadline::Deadline;
use holds::Holds;
use hostwright_proto::finding::Kind;
use hostwright_proto::ledger::Current;
use hostwright_proto::module_call_result::Drift;
use hostwright_proto::{Baseline, Entry, Finding, Ledger, Memory, Steered, Trial};
use record::Repairs;
use refusals::Left;

use super::claims::{any, touch};
use super::facts::Facts;
use super::log::{self, Level};
use super::plan::{self, Step};
use super::report::describe;
use super::runs::snapshot;
use super::secrets::Secrets;
use super::store::{self, blobs};
use super::{enrolment, fault, lock, metrics, now};
use crate::resident::settings::Settings;

/// A repair can need a later one first, or undo an earlier one, as a package's install may.
const PASSES: usize = 4;
/// On a healthy host, larger content is only measured.
const ALWAYS_HASHED: u64 = 64 << 10;

/// How a step was found. An error is often drift too, such as a missing folder.
type Seen = Result<Option<Drift>, String>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Timer,
    /// `heal now`, while other hosts are checked too.
    OutOfTurn,
    /// `heal now`, which may restart what the play had under `serial` or `throttle`.
    InTurn,
}

struct Check<'a> {
    settings: &'a Settings,
    occasion: Occasion,
    began: Instant,
    deadline: Deadline,
    memory: Memory,
    holds: Holds,
    facts: Facts,
    repairs: Repairs,
    secrets: Secrets,
    /// Whether each unit that a repair may concern was up before the first.
    were_up: HashMap<String, bool>,
    /// The services that were running before the first repair whose handler names none.
    running: Option<Vec<String>>,
    /// The tasks of the handlers that this check's repairs have notified.
    cleared: Vec<Vec<Entry>>,
    /// When a unit or a handler was last acted on.
    last_action: Option<Instant>,
    /// The repairs that concern no unit, and so are in no journal.
    plain_repairs: Vec<Trial>,
    found: Vec<Finding>,
    failures: Vec<String>,
    lines: Vec<String>,
}

/// Returns false if it gave way to a run.
pub(crate) fn on_timer() -> io::Result<bool> {
    let settings = enrolment()?;
    match lock::try_acquire(&lock::for_healer("the healer"))? {
        Ok(_held) => run(&settings, Occasion::Timer, "the healer").map(|_| true),
        Err(_) => Ok(false),
    }
}

/// Returns what it logged, and its failures. The caller holds the lock.
pub(super) fn run(settings: &Settings, occasion: Occasion, operator: &str) -> io::Result<Steered> {
    super::kept::migrate();
    let mut check = Check {
        settings,
        occasion,
        began: Instant::now(),
        deadline: Deadline::start()?,
        memory: store::memory(),
        holds: Holds::default(),
        facts: Facts::default(),
        repairs: Repairs::new(operator),
        secrets: Secrets::default(),
        were_up: HashMap::new(),
        running: None,
        cleared: Vec::new(),
        last_action: None,
        plain_repairs: Vec::new(),
        found: Vec::new(),
        failures: Vec::new(),
        lines: Vec::new(),
    };
    check.memory.hangs.retain(|_, time| deadline::is_recent(*time));
    if !check.has_hung(deadline::AT_THE_START) {
        snapshot::close_abandoned();
    }
    let checked = store::ledger().and_then(|ledger| {
        ledger.baselines.iter().for_each(|current| check.baseline(current, &ledger));
        let ran = check.run_owed_handlers()?;
        check.conclude_trials(&ran)
    });
    if let Err(error) = checked {
        let (subject, detail) = ("the ledger".into(), error.to_string());
        check.found.push(Finding { kind: Kind::Failed.into(), subject, detail, ..Finding::default() });
    }
    check.finish()
}

impl Check<'_> {
    fn note(&mut self, level: Level, text: &str) {
        self.lines.push(log::write(level, &self.secrets.mask(text)));
    }

    fn baseline(&mut self, current: &Current, ledger: &Ledger) {
        if let Err(error) =
            store::baseline(current).and_then(|baseline| self.reconcile(&current.name, &baseline, ledger))
        {
            self.found.push(Finding {
                kind: Kind::Damaged.into(),
                baseline: current.name.clone(),
                subject: format!("baseline {}", current.name),
                detail: format!("{error}; none of it is applied until it is pinned again"),
                ..Finding::default()
            });
        }
    }

    fn reconcile(&mut self, name: &str, baseline: &Baseline, ledger: &Ledger) -> io::Result<()> {
        self.secrets.learn(baseline);
        let all = plan::steps(&baseline.entries);
        let (suspended, steps): (Vec<Step>, Vec<Step>) =
            all.into_iter().partition(|step| step.is_suspended(name, &ledger.suspensions));
        let examine = |check: &mut Self, look: fn(&mut Self, &Step) -> Seen| {
            let all = steps.iter().map(|step| look(check, step)).enumerate();
            all.filter(|(_, seen)| *seen != Ok(None)).collect::<Vec<(usize, Seen)>>()
        };
        let mut drifted = examine(self, Self::look);
        let mut verified = HashSet::new();
        let content = store::with_handlers(&baseline.entries).flat_map(|entry| &entry.blobs);
        for blob in content.filter(|blob| verified.insert(&blob.sha256)) {
            blobs::verify(blob, if drifted.is_empty() { ALWAYS_HASHED } else { u64::MAX })?;
        }

        let mut left = HashMap::new();
        for _ in 0..PASSES {
            let changed;
            (changed, left) = self.pass((name, baseline), (&steps, &suspended), &drifted);
            if !changed {
                break;
            }
            let again = examine(self, Self::look_again);
            // What only a server showed to be out of date, and is left so, stays open.
            drifted.retain(|(index, _)| left.contains_key(index) && steps[*index].download().is_some());
            drifted.retain(|(index, _)| !again.iter().any(|(other, _)| other == index));
            drifted.extend(again);
            drifted.sort_by_key(|(index, _)| *index);
        }
        for (index, seen) in drifted {
            let left = left.remove(&index).unwrap_or_else(|| Left::failed("it is not right after its repair".into()));
            self.memory.failures += u64::from(left.kind == Kind::Failed);
            self.found.push(finding(name, &steps[index], seen, &left));
        }
        Ok(())
    }

    /// Repairs what it may. Says whether that changed anything, and why it left each of the other steps.
    fn pass(
        &mut self,
        baseline: (&str, &Baseline),
        (steps, suspended): (&[Step], &[Step]),
        drifted: &[(usize, Seen)],
    ) -> (bool, HashMap<usize, Left>) {
        let (mut changed, mut left) = (false, HashMap::new());
        let mut open = Vec::from_iter(drifted.iter().map(|(index, _)| &steps[*index]));
        for (index, seen) in drifted {
            let step = &steps[*index];
            // An earlier repair may have put this right too, or made it possible to look at.
            let seen = &if changed && step.download().is_none() { self.look_again(step) } else { seen.clone() };
            let with_it = drifted.iter().map(|(other, seen)| (&steps[*other], seen)).filter(|(other, _)| {
                std::ptr::eq(*other, step) || (other.watched().is_none() && any(touch, &other.claims, &step.claims))
            });
            let notified: Vec<_> = with_it.flat_map(|(step, seen)| handlers::notified_by(step, seen)).collect();
            let outcome = if *seen == Ok(None) {
                Ok(false)
            } else if let Some(why) =
                self.refusal(step, seen, baseline.1, &notified, open.iter().copied().chain(suspended))
            {
                Err(why)
            } else {
                self.repair(baseline, step, seen, &notified).map_err(Left::failed)
            };
            match outcome {
                Ok(repaired) => {
                    changed |= repaired;
                    open.retain(|other| !std::ptr::eq(*other, step));
                }
                Err(why) => drop(left.insert(*index, why)),
            }
        }
        (changed, left)
    }

    /// Logs what is new since the last check, and only that.
    fn finish(mut self) -> io::Result<Steered> {
        self.deadline.renew("the record of the check".into(), deadline::LOOK);
        let same =
            |a: &Finding, b: &Finding| (&a.baseline, &a.title, &a.subject) == (&b.baseline, &b.title, &b.subject);
        let (before, mut found) = (std::mem::take(&mut self.memory.findings), std::mem::take(&mut self.found));
        for finding in &mut found {
            (finding.subject, finding.detail) =
                (self.secrets.mask(&finding.subject), self.secrets.mask(&finding.detail));
            finding.since = before.iter().find(|old| same(old, finding)).map_or_else(now, |old| old.since);
            let is_about_to_go = finding.at_once > 0 && self.occasion == Occasion::OutOfTurn;
            if !is_about_to_go && !before.iter().any(|old| same(old, finding) && old.detail == finding.detail) {
                self.note(Level::Trouble, &describe(finding));
            }
        }
        for old in before.iter().filter(|old| !found.iter().any(|finding| same(old, finding))) {
            self.note(Level::Notice, &format!("no longer open: {}", old.subject));
        }
        self.memory.findings = found;
        (self.memory.last_check, self.memory.checks) = (Some(now()), self.memory.checks + 1);
        if !self.lines.is_empty() {
            fault::point("before the check is recorded");
        }
        if let Err(error) = self.repairs.close() {
            tracing::warn!("{error}");
        }
        store::remember(&self.memory)?;
        if let Err(error) = metrics::publish(self.settings, &store::ledger().unwrap_or_default(), &self.memory) {
            tracing::warn!("{error}");
        }
        Ok(Steered { lines: self.lines, status: None, failures: self.failures })
    }
}

fn finding(baseline: &str, step: &Step, seen: Seen, Left { kind, why, at_once }: &Left) -> Finding {
    let what = seen.map_or_else(|error| error, |drift| drift.unwrap_or_default().what);
    let detail = match what.as_str() {
        "" => format!("it is not as pinned; not repaired: {why}"),
        same if same == why => what,
        _ => format!("{what}; not repaired: {why}"),
    };
    Finding {
        kind: (*kind).into(),
        at_once: *at_once,
        baseline: baseline.into(),
        title: step.title(),
        subject: step.subject(),
        detail,
        since: 0,
    }
}
