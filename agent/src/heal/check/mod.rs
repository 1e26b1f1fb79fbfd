//! The healer: one check of every baseline.

mod handlers;
pub(super) mod holds;
mod repair;

use std::collections::{HashMap, HashSet};
use std::io;

use holds::Holds;
use hostwright_proto::chore_result::Drift;
use hostwright_proto::finding::Kind;
use hostwright_proto::ledger::Current;
use hostwright_proto::{Baseline, Finding, Ledger, Memory};
use repair::REPAIRS_A_DAY;

use super::claims::{any, touch};
use super::log::{self, Level};
use super::mounts::Mounts;
use super::plan::{self, Step};
use super::report::describe;
use super::secrets::Secrets;
use super::store::{self, blobs};
use super::{chore, enrolment, fault, lock, metrics, now};
use crate::resident::settings::Settings;

/// A repair can need a later one first, or undo an earlier one, as a package's install may.
const PASSES: usize = 4;
/// On a healthy host, larger content is only measured.
const ALWAYS_HASHED: u64 = 64 << 10;

/// Why each step was left as it is, by its place.
type Left = HashMap<usize, (Kind, String)>;

/// How a step was found. An error is often drift too, such as a missing folder.
type Seen = Result<Option<Drift>, String>;

struct Check<'a> {
    settings: &'a Settings,
    memory: Memory,
    holds: Holds,
    secrets: Secrets,
    found: Vec<Finding>,
    lines: Vec<String>,
}

/// Returns false if it gave way to a run.
pub(crate) fn on_timer() -> io::Result<bool> {
    let settings = enrolment()?;
    match lock::try_acquire(&lock::for_healer("the healer"))? {
        Ok(_held) => run(&settings).map(|_| true),
        Err(_) => Ok(false),
    }
}

/// Returns what it logged. The caller holds the lock.
pub(super) fn run(settings: &Settings) -> io::Result<Vec<String>> {
    let (memory, holds) = (store::memory(), Holds::default());
    let mut check =
        Check { settings, memory, holds, secrets: Secrets::default(), found: Vec::new(), lines: Vec::new() };
    let checked = store::ledger().and_then(|ledger| {
        ledger.baselines.iter().for_each(|current| check.baseline(current, &ledger));
        check.run_owed_handlers()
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
        if let Err(error) = store::baseline(current).and_then(|baseline| self.tend(&current.name, &baseline, ledger)) {
            self.found.push(Finding {
                kind: Kind::Damaged.into(),
                baseline: current.name.clone(),
                subject: format!("baseline {}", current.name),
                detail: format!("{error}; none of it is applied until it is pinned again"),
                ..Finding::default()
            });
        }
    }

    fn tend(&mut self, name: &str, baseline: &Baseline, ledger: &Ledger) -> io::Result<()> {
        self.secrets.learn(baseline);
        let mut steps = plan::steps(&baseline.entries);
        steps.retain(|step| !step.is_suspended(name, &ledger.suspensions));
        let examine = || {
            let all = steps.iter().map(chore::examine).enumerate();
            all.filter(|(_, seen)| *seen != Ok(None)).collect::<Vec<(usize, Seen)>>()
        };
        let mut drifted = examine();
        let mut verified = HashSet::new();
        let content = store::with_handlers(&baseline.entries).flat_map(|entry| &entry.blobs);
        for blob in content.filter(|blob| verified.insert(&blob.sha256)) {
            blobs::verify(blob, if drifted.is_empty() { ALWAYS_HASHED } else { u64::MAX })?;
        }

        let mut left = Left::new();
        for _ in 0..PASSES {
            let changed;
            (changed, left) = self.pass(name, baseline, &steps, &drifted);
            if !changed {
                break;
            }
            drifted = examine();
        }
        for (index, seen) in drifted {
            let Some((kind, why)) = left.remove(&index) else { continue };
            self.memory.failures += u64::from(kind == Kind::Failed);
            self.found.push(finding(name, &steps[index], seen, kind, &why));
        }
        Ok(())
    }

    /// Repairs what it may. Says whether that changed anything, and what it left.
    fn pass(&mut self, name: &str, baseline: &Baseline, steps: &[Step], drifted: &[(usize, Seen)]) -> (bool, Left) {
        let mut left = Left::new();
        let mut changed = false;
        for (index, seen) in drifted {
            let step = &steps[*index];
            // An earlier repair may have put this right too, or made it possible to look at.
            let seen = &if changed { chore::examine(step) } else { seen.clone() };
            if *seen == Ok(None) {
                continue;
            }
            let with_it = drifted.iter().map(|(other, _)| &steps[*other]).filter(|other| {
                std::ptr::eq(*other, step) || (other.watched().is_none() && any(touch, &other.claims, &step.claims))
            });
            let notified: Vec<_> = with_it.flat_map(Step::entries).flat_map(|entry| &entry.handlers).collect();
            let outcome = self
                .refusal(step, seen, baseline)
                .map_or_else(|| self.repair(name, step, seen, &notified).map_err(|error| (Kind::Failed, error)), Err);
            match outcome {
                Ok(repaired) => changed |= repaired,
                Err(why) => drop(left.insert(*index, why)),
            }
        }
        (changed, left)
    }

    /// Why the drift must be left as it is.
    fn refusal(&mut self, step: &Step, seen: &Seen, baseline: &Baseline) -> Option<(Kind, String)> {
        let withheld = seen.as_ref().ok().and_then(|drift| drift.as_ref()?.withheld.clone());
        if let Some(why) = step.watched().map(|why| format!("it is only watched ({why})")).or(withheld) {
            return Some((Kind::Reported, why));
        } else if let Some(point) = Mounts::now().missing(step.entries()) {
            return Some((Kind::Reported, format!("{point} is not mounted, as it was at the pin")));
        } else if self.has_second_owner(step) {
            let why = format!("it was repaired {REPAIRS_A_DAY} times in a day, so it has a second owner");
            return Some((Kind::SecondOwner, format!("{why}: stop that, then run `heal resume`")));
        }
        // Read anew, so that a pause takes hold in the middle of a check.
        let hold = match store::ledger() {
            Ok(ledger) => self.holds.reason(self.settings, &ledger, baseline.kubelet.as_deref()),
            Err(error) => Some(error.to_string()),
        };
        hold.map(|why| (Kind::Reported, why))
    }

    /// Logs what is new since the last check, and only that.
    fn finish(mut self) -> io::Result<Vec<String>> {
        let same =
            |a: &Finding, b: &Finding| (&a.baseline, &a.title, &a.subject) == (&b.baseline, &b.title, &b.subject);
        let (before, mut found) = (std::mem::take(&mut self.memory.findings), std::mem::take(&mut self.found));
        for finding in &mut found {
            (finding.subject, finding.detail) =
                (self.secrets.mask(&finding.subject), self.secrets.mask(&finding.detail));
            finding.since = before.iter().find(|old| same(old, finding)).map_or_else(now, |old| old.since);
            if !before.iter().any(|old| same(old, finding) && old.detail == finding.detail) {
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
        store::remember(&self.memory)?;
        if let Err(error) = metrics::publish(self.settings, &store::ledger().unwrap_or_default(), &self.memory) {
            tracing::warn!("{error}");
        }
        Ok(self.lines)
    }
}

fn finding(baseline: &str, step: &Step, seen: Seen, kind: Kind, why: &str) -> Finding {
    let what = seen.map_or_else(|error| error, |drift| drift.unwrap_or_default().what);
    let detail = match what.as_str() {
        "" => format!("it is not as pinned; not repaired: {why}"),
        same if same == why => what,
        _ => format!("{what}; not repaired: {why}"),
    };
    Finding {
        kind: kind.into(),
        baseline: baseline.into(),
        title: step.title(),
        subject: step.subject(),
        detail,
        since: 0,
    }
}
