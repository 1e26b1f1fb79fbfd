//! Suspends whatever pinned thing a run leaves different, however it came to be so.
//!
//! A snapshot is stored before the run's first change, and compared with the host when the run has finished. If the run
//! never gets that far, the next check or pin compares it.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::RecvTimeoutError;
use std::time::Duration;

use hostwright_host::wait::detached;
use hostwright_modules::{self as modules, Healing};
use hostwright_proto::claim::Kind;
use hostwright_proto::{Admission, Admitted, Baseline, Claim, Entry, Holder, Ledger, Snapshot};
use nix::unistd::User;

use super::admission::is_within_reach;
use super::suspensions::{self, Verdict};
use crate::account;
use crate::heal::check::holds::is_shutting_down;
use crate::heal::claims::{self, any, overlap, touch};
use crate::heal::log::{self, Level};
use crate::heal::plan::{self, Step};
use crate::heal::{marks, module_call, owners, store};
use crate::resident::paths;

/// A dead network disk must not hold up the run that is to mend it.
const TIME_LIMIT: Duration = Duration::from_secs(45);
/// Any user may ask for one.
const COUNT_LIMIT: usize = 1000;

fn folder() -> PathBuf {
    store::path("snapshots")
}

fn path_of(admission: &Admission, limited: Option<&User>) -> PathBuf {
    folder().join(format!("{}.{:016x}", limited.map_or(0, |user| user.uid.as_raw()), admission.snapshot))
}

/// Process 1 tells a container's boots apart too.
fn boot() -> String {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let first_process = read("/proc/1/stat");
    let started = first_process.rsplit(')').next().and_then(|rest| rest.split_whitespace().nth(19));
    format!("{} {}", read("/proc/sys/kernel/random/boot_id").trim(), started.unwrap_or_default())
}

fn in_time<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    let too_slow = || format!("looking at what is pinned takes over {} seconds", TIME_LIMIT.as_secs());
    detached(work).recv_timeout(TIME_LIMIT).map_err(|error| match error {
        RecvTimeoutError::Timeout => io::Error::new(ErrorKind::TimedOut, too_slow()),
        RecvTimeoutError::Disconnected => io::Error::other("the thread that looks at what is pinned has failed"),
    })?
}

fn steps_within_reach<'b>(baseline: &'b Baseline, limited: Option<&User>) -> Vec<Step<'b>> {
    let mut steps = plan::steps(&baseline.entries);
    steps.retain(|step| step.entries().any(|entry| is_within_reach(entry, limited)));
    steps
}

/// Takes the snapshot that a change names, unless an earlier change has.
pub(super) fn open(admission: &Admission, limited: Option<&User>) -> io::Result<()> {
    let path = path_of(admission, limited);
    if path.exists() {
        return Ok(());
    } else if limited.is_some() && paths::files_in(&folder()).count() >= COUNT_LIMIT {
        return Err(io::Error::other(format!("over {COUNT_LIMIT} runs are under way")));
    }
    let marks = in_time(|| {
        let ledger = store::ledger()?;
        let of_baseline = |(_, baseline): &(&str, Baseline)| {
            Vec::from_iter(plan::steps(&baseline.entries).iter().flat_map(marks::of))
        };
        Ok(store::baselines(&ledger)?.iter().flat_map(of_baseline).collect::<Vec<u64>>())
    });
    let snapshot = Snapshot {
        holder: admission.holder.clone(),
        intention: admission.intention.clone(),
        user: limited.map(|user| user.name.clone()).unwrap_or_default(),
        boot: boot(),
        is_job: admission.is_job,
        marks: marks.as_ref().cloned().unwrap_or_default(),
        named: if admission.is_job { named_by_job(admission, limited)? } else { Vec::new() },
    };
    paths::make_folder(folder(), 0o700)?;
    // One with no marks compares nothing, and saves each further task the same wait.
    store::write(&path, &snapshot)?;
    marks.map(drop)
}

fn named_by_job(admission: &Admission, limited: Option<&User>) -> io::Result<Vec<Claim>> {
    let words = Vec::from_iter(admission.task.iter().flat_map(modules::command_words));
    let is_named = |claim: &Claim| match claims::path_of(claim) {
        Some(path) => words.iter().any(|word| word == path),
        None => words.iter().any(|word| claims::answers_to(claim, word)),
    };
    let mut named = Vec::new();
    for (_, baseline) in store::baselines(&store::ledger()?)? {
        let within_reach = baseline.entries.into_iter().filter(|entry| is_within_reach(entry, limited));
        named.extend(within_reach.flat_map(|entry| entry.claims).filter(is_named));
    }
    Ok(named)
}

/// Why these must be left alone for now, if a job that is still running names one of them.
pub(in crate::heal) fn job_at(claims: &[Claim]) -> Option<String> {
    let mut stored = paths::files_in(&folder()).filter_map(|file| store::read::<Snapshot>(&file.path()).ok());
    let holder = stored.find(|snapshot| any(overlap, &snapshot.named, claims))?.holder.unwrap_or_default();
    Some(format!("a background job of {} names it, and is still running", holder.description))
}

/// Ends the work that a snapshot went before. There is no snapshot if it changed nothing.
pub(super) fn close(admission: &Admission, limited: Option<&User>, is_from_root: bool) -> io::Result<Admitted> {
    let (admission, limited) = (admission.clone(), limited.cloned());
    in_time(move || {
        let path = path_of(&admission, limited.as_ref());
        let stored = store::read::<Snapshot>(&path).unwrap_or_default();
        let snapshot = Snapshot { holder: admission.holder, intention: admission.intention, ..stored };
        let tasks = admission.ending.unwrap_or_default().tasks;
        let run = Ended { snapshot: &snapshot, tasks: &tasks, limited: limited.as_ref(), is_from_root };
        Ok(Admitted { warnings: run.suspend_changed(&path)?, ..Admitted::default() })
    })
}

/// For the holder of the lock, to whom any snapshot but a job's is that of a run which was cut off.
pub(in crate::heal) fn close_abandoned() {
    for path in paths::files_in(&folder()).map(|file| file.path()) {
        let snapshot = store::read::<Snapshot>(&path).unwrap_or_default();
        let limited = Some(&snapshot.user).filter(|name| !name.is_empty()).map(|name| account::find(name)).transpose();
        let closed = match limited {
            Ok(_) if snapshot.is_job && snapshot.boot == boot() => Ok(()),
            Ok(limited) if !snapshot.is_job => {
                let run = Ended { snapshot: &snapshot, tasks: &[], limited: limited.as_ref(), is_from_root: false };
                run.suspend_changed(&path).map(drop)
            }
            _ => paths::remove(&path).map(drop),
        };
        if let Err(error) = closed {
            log::write(Level::Trouble, &format!("cannot tell what a run has left different: {error}"));
        }
    }
}

/// Whether a run that was cut off may have left changes that are not suspended yet.
pub(in crate::heal) fn is_any_abandoned() -> bool {
    // No other user may stop the healing.
    let counts = |found: Snapshot| !found.is_job && found.user.is_empty();
    paths::files_in(&folder()).any(|file| store::read(&file.path()).is_ok_and(counts))
}

struct Ended<'a> {
    snapshot: &'a Snapshot,
    tasks: &'a [Entry],
    limited: Option<&'a User>,
    /// Root never calls a module on a task that another user wrote.
    is_from_root: bool,
}

impl Ended<'_> {
    /// Suspends and lifts, removes the snapshot's file, and returns the warnings for the run.
    fn suspend_changed(&self, file: &Path) -> io::Result<Vec<String>> {
        let (ledger, mut warnings) = (store::ledger()?, Vec::new());
        let unknown = Holder { description: "a run".into(), ..Holder::default() };
        let holder = Some(self.snapshot.holder.as_ref().unwrap_or(&unknown));
        for (name, baseline) in &store::baselines(&ledger)? {
            let mut verdict = self.judge(name, baseline, &ledger);
            if verdict.right.is_empty() && verdict.wrong.is_empty() {
                continue;
            }
            let known = Vec::from_iter(ledger.suspensions.iter().filter(|one| one.baseline == *name));
            store::change_ledger(|ledger| {
                verdict.lift(ledger);
                suspensions::add(ledger, name, &verdict.wrong, holder);
                Ok(())
            })?;
            verdict.wrong.retain(|claim| !known.iter().any(|one| one.claim.as_ref() == Some(claim)));
            verdict.wrong.retain(|claim| !self.is_ended_by_its_pin(claim));
            warnings.extend(verdict.announce(holder, self.snapshot.intention.as_ref(), "it"));
        }
        paths::remove(file)?;
        Ok(warnings)
    }

    fn judge<'b>(&self, name: &'b str, baseline: &'b Baseline, ledger: &Ledger) -> Verdict<'b> {
        let before: HashSet<u64> = self.snapshot.marks.iter().copied().collect();
        // What a reboot or a shutdown loses is drift, and not the run's wish.
        let is_lost =
            |claim: &Claim| claims::path_of(claim).is_none() && (self.snapshot.boot != boot() || is_shutting_down());
        let mut verdict = Verdict { name, baseline, right: Vec::new(), wrong: Vec::new() };
        for step in steps_within_reach(baseline, self.limited) {
            let mut at_stake: Vec<Claim> = Vec::new();
            if !before.is_empty() {
                let changed = step.claims.iter().zip(marks::of(&step)).filter(|(_, mark)| !before.contains(mark));
                let changed = changed.map(|(claim, _)| claim);
                at_stake.extend(changed.filter(|claim| !is_lost(claim)).cloned());
            }
            let spoken = Vec::from_iter(self.tasks.iter().filter(|task| any(touch, &task.claims, &step.claims)));
            let is_refreshed = spoken.iter().any(|task| step.entries().any(|entry| entry.download == task.task));
            if let Some(last) = spoken.iter().rev().find(|task| self.would_undo(&step, task)) {
                let named = |claim: &&Claim| last.claims.iter().any(|own| touch(own, claim));
                at_stake.extend(step.claims.iter().filter(named).cloned());
            }
            let may_be_lifted = !spoken.is_empty() && step.is_suspended(name, &ledger.suspensions);
            if at_stake.is_empty() && !may_be_lifted {
                continue;
            } else if is_refreshed || module_call::is_right(&step) {
                verdict.right.extend(step.claims);
            } else {
                let stays = |claim: &&Claim| ledger.suspensions.iter().any(|one| one.claim.as_ref() == Some(*claim));
                at_stake.extend(step.claims.iter().filter(stays).cloned());
                verdict.wrong.extend(at_stake);
            }
        }
        verdict.wrong.dedup();
        verdict
    }

    /// An exclusive zone spares a rule once that is pinned, so its suspension is worth no warning.
    fn is_ended_by_its_pin(&self, pinned: &Claim) -> bool {
        let prunes = |own: &Claim| match (&own.kind, &pinned.kind) {
            (Some(Kind::Resource(own)), Some(Kind::Resource(pinned))) => modules::is_pruned_by(own, pinned),
            _ => false,
        };
        self.snapshot.intention.is_some() && self.tasks.iter().flat_map(|task| &task.claims).any(prunes)
    }

    /// Whether a repair of the step could undo what a task has asked for.
    fn would_undo(&self, step: &Step, spoken: &Entry) -> bool {
        let Some(task) = &spoken.task else { return false };
        if step.entries().any(|entry| entry.task == spoken.task) {
            return false;
        } else if modules::healing(task) == Healing::Command {
            return any(overlap, &spoken.claims, &step.claims);
        }
        if let Some(path) = claims::shared_file(&spoken.claims, &step.claims) {
            let pinned = step.entries().flat_map(|entry| &entry.task);
            return !self.is_from_root || !modules::survives(task, pinned, path);
        }
        let is_drifted =
            |_: &Entry, pinned: &Entry| step.path.is_some() || !module_call::is_right(&Step::alone(0, pinned));
        step.entries().any(|pinned| owners::disagree(spoken, pinned, &is_drifted))
    }
}
