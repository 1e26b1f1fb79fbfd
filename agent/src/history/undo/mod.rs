//! Takes one operation back on this host.
//!
//! The `plan` puts its notes in order. The `survey` looks at everything, and may refuse. Only then does the `replay`
//! change anything. On an enrolled host the baselines go back last, and until then the healer keeps away.
//! `answer` puts all that into words. `prune` does the same with what some tasks of many runs have done.

mod answer;
mod plan;
pub(crate) mod prune;
mod replay;
mod survey;

use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use answer::{describe_filled, describe_shortfalls};
use hostwright_host::Intent;
use hostwright_modules::live::Undoing;
use hostwright_proto::operation::Kind;
use hostwright_proto::{HistoryAnswer, Holder, JournalEntry, Operation, history};
use replay::Replay;
use survey::Survey;

use super::keeper::{Direct, Keeper};
use super::list::Undone;
use super::recorded::{Recorded, Step};
use super::store::Store;
use super::store::limits::AGE_LIMIT;
use crate::heal::undone::Standstill;
use crate::heal::{self, fault};

/// In seconds.
const NOTIFIED_BEFORE: i64 = 2;

struct Undo<'a> {
    store: &'a Store,
    operation: Operation,
    target: &'a Recorded,
    /// What this undo has recorded before it was cut off or failed.
    attempt: Option<&'a Recorded>,
}

pub(super) fn undo(store: &Store, asked: &history::Undo) -> io::Result<HistoryAnswer> {
    let mut answer = take_back(store, asked)?;
    answer::prepare(&mut answer, store);
    Ok(answer)
}

fn refused(why: String) -> HistoryAnswer {
    HistoryAnswer { refusals: vec![why], ..HistoryAnswer::default() }
}

fn take_back(store: &Store, asked: &history::Undo) -> io::Result<HistoryAnswer> {
    let mut operation = Operation { kind: Kind::Undo.into(), ..asked.operation.clone().unwrap_or_default() };
    let id = operation.undoes.clone();
    operation.spares_delegated |= asked.holder_run == id;
    let Some(filed) = store.find(&id) else {
        let days = AGE_LIMIT / (24 * 60 * 60 * 1000);
        return Ok(refused(format!(
            "run {id:.8} is not in the history: it changed nothing here, or is over {days} days old"
        )));
    };
    let holder = Holder { run: asked.holder_run.clone(), description: asked.holder_description.clone(), brief: false };
    let standstill = if asked.preview { None } else { Standstill::begin(holder)? };
    let _alone = (!asked.preview).then(|| store.lock_for_undo()).transpose()?;
    if !asked.preview && asked.holder_run == id {
        Direct::of(store, filed.clone()).close(true)?;
        if store.find(&id).is_none() {
            return Ok(HistoryAnswer::default());
        }
    }
    let read = if operation.spares_delegated { Recorded::read_without_delegated } else { Recorded::read };
    let (mut target, attempt) = match (read(&filed), store.find(&operation.id).as_ref().map(Recorded::read).transpose())
    {
        (Ok(target), Ok(attempt)) => (target, attempt),
        (Err(error), _) | (_, Err(error)) => return Ok(refused(error.to_string())),
    };
    if attempt.as_ref().is_some_and(|attempt| attempt.operation.undoes != id) {
        return Err(io::Error::other("another operation has this undo's id"));
    }
    let mut undone = Undone::default();
    let later = Vec::from_iter(store.operations().iter().take_while(|other| other.id != id).flat_map(Recorded::read));
    later.iter().for_each(|other| undone.pass(other));
    if let Some(by) = undone.by(&id) {
        let warnings = vec![format!("run {id:.8} has been undone already, by {by:.8}")];
        return Ok(HistoryAnswer { warnings, ..HistoryAnswer::default() });
    }

    adopt_late_handlers(&mut target, &later);
    // One that has been undone itself begins anew.
    let attempt = attempt.as_ref().filter(|_| undone.by(&operation.id).is_none());
    let undo = Undo { store, operation, target: &target, attempt };
    let (stages, first) = (plan::stages(&target), attempt.map_or(0, |attempt| attempt.progress));
    let stages = stages.get(first..).unwrap_or_default();
    let survey = undo.survey(stages).map_err(io::Error::from)?;
    let mut answer = undo.foretell(&survey, asked.diff);
    answer.refusals.extend(heal::undone::obstacles(store, &target.baselines));
    answer.refusals.extend(undo.describe_edits(&survey, &later, &undone));
    if answer.effects.is_empty() && !answer.staying.is_empty() && attempt.is_none() {
        let lines = if target.operation.kind() == Kind::Repair { &mut answer.refusals } else { &mut answer.warnings };
        lines.push("nothing of it goes back".into());
    }
    if !answer.refusals.is_empty() {
        return Ok(answer);
    } else if asked.preview {
        answer.effects.extend(Replay::new(&undo, &survey).repeat(Intent::Preview).map_err(io::Error::from)?);
        answer.staying.extend(describe_filled(&survey, true));
        return Ok(answer);
    }
    undo.carry_out(&survey, (stages, first), standstill.as_ref(), answer)
}

/// A run that ended before its handlers has had them run by a later one. Its undo must restart the same.
fn adopt_late_handlers(target: &mut Recorded, later: &[Recorded]) {
    let after_last_handler = target.steps.iter().rev().take_while(|step| !step.doing.is_handler);
    if target.operation.kind() != Kind::Run || !after_last_handler.into_iter().any(|step| step.doing.notifies) {
        return;
    }
    let has_handlers = |other: &&Recorded| {
        other.operation.kind() == Kind::Run
            && other.operation.playbooks == target.operation.playbooks
            && other.steps.iter().any(|step| step.doing.is_handler)
    };
    let Some(next) = later.iter().rfind(has_handlers) else { return };
    target.steps.extend(next.steps.iter().filter(|step| step.doing.is_handler).map(|handler| Step {
        uid: handler.uid,
        doing: handler.doing.clone(),
        effects: handler.effects.clone(),
        repeats: handler.repeats.clone(),
        ..Step::default()
    }));
}

impl Undo<'_> {
    fn undoing<'p>(&self, paths: &'p [PathBuf]) -> Undoing<'p> {
        let since = SystemTime::UNIX_EPOCH + Duration::from_millis(self.target.ended.unsigned_abs());
        Undoing { paths, since, run: hostwright_modules::run }
    }

    /// The seconds in which only this run can have notified handlers. None if a later run may be owed them too.
    fn period_of_its_own(&self) -> Option<RangeInclusive<i64>> {
        let (mut undone, mut is_later) = (Undone::default(), true);
        // A notification is written down just before the change.
        let mut start = self.target.began / 1000 - NOTIFIED_BEFORE;
        for other in self.store.operations().iter().flat_map(Recorded::read) {
            undone.pass(&other);
            let is_standing_run = other.operation.kind() == Kind::Run && undone.by(&other.operation.id).is_none();
            if other.operation.id == self.target.operation.id {
                is_later = false;
            } else if is_standing_run && is_later {
                return None;
            } else if !is_later && other.ended / 1000 < start {
                break;
            } else if is_standing_run && (!other.is_finished || other.steps.iter().any(|step| step.failed)) {
                start = start.max(other.ended / 1000 + 1);
            }
        }
        (self.target.operation.kind() == Kind::Run).then_some(start..=self.target.ended / 1000 + 1)
    }

    fn carry_out(
        &self,
        survey: &Survey,
        (stages, first): (&[plan::Stage], usize),
        standstill: Option<&Standstill>,
        mut answer: HistoryAnswer,
    ) -> io::Result<HistoryAnswer> {
        let touched = self.target.subjects.values().map(|trace| self.target.original(trace));
        let touched = Vec::from_iter(touched.filter_map(|reading| reading.subject?.claim));
        let begun = Direct::open(self.store, &self.operation)
            .and_then(|journal| standstill.map_or(Ok(()), |standstill| standstill.suspend(&touched)).map(|()| journal));
        let mut journal = match begun {
            Ok(journal) => journal,
            Err(error) => return Ok(refused(error.to_string())),
        };
        let mut replay = Replay::new(self, survey);
        let made = replay.run(stages, first, &mut journal).and_then(|()| replay.repeat(Intent::Apply));
        answer.warnings.append(&mut replay.warnings);
        answer.failures.append(&mut replay.failures);
        let own = self.store.find(&self.operation.id).as_ref().map(Recorded::read).transpose()?.unwrap_or_default();
        let steps = own.steps.iter().skip(self.attempt.map_or(0, |attempt| attempt.steps.len()));
        answer.effects = steps.filter(|step| step.is_overview()).flat_map(|step| step.effects.clone()).collect();
        match made {
            Err(failure) => answer.failures.push(failure.msg),
            Ok(restarts) => {
                answer.staying.extend(describe_filled(survey, false));
                answer.staying.extend(describe_shortfalls(survey, &own));
                fault::point("before an undo puts the baseline back");
                match standstill.map(|one| one.end(&touched, self.target, self.store, &mut journal)) {
                    Some(Ok(warnings)) => answer.warnings.extend(warnings),
                    Some(Err(error)) => answer.failures.push(format!("cannot put the baseline back: {error}")),
                    None => {}
                }
                answer.effects.extend(self.target.baselines.iter().map(heal::undone::effect));
                if let Some((standstill, period)) = standstill.zip(self.period_of_its_own()) {
                    answer.warnings.extend(standstill.settle_debts(&period).err().map(|error| error.to_string()));
                }
                // The next batch must not begin before this host serves again.
                if self.target.at_once() > 0 {
                    answer.failures.extend(heal::undone::watch(&restarts));
                }
            }
        }
        fault::point("before an undo is closed");
        journal.append(JournalEntry { ends: true, failed: !answer.failures.is_empty(), ..JournalEntry::default() })?;
        Ok(answer)
    }
}
