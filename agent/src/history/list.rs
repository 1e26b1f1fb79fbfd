//! The operations that `history` shows, and which of them have been undone.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use hostwright_host::files::state;
use hostwright_ostext::to_path;
use hostwright_proto::effect::Kind::Update;
use hostwright_proto::history::List;
use hostwright_proto::operation::Kind;
use hostwright_proto::{Doing, Effect, HistoryAnswer, Operation, Record, record};

use super::readings;
use super::recorded::{Note, Recorded, Step};
use super::shown::Censor;
use super::store::{Filed, Store};
use crate::heal::claims;

/// Of one step. An answer for a large fleet has to stay small.
const EFFECTS_LISTED: usize = 200;

/// Goes through operations from the newest on, and so knows of each whether a later one has undone it.
#[derive(Default)]
pub(super) struct Undone(BTreeMap<String, String>);

impl Undone {
    pub(super) fn by(&self, id: &str) -> Option<&String> {
        self.0.get(id)
    }

    pub(super) fn pass(&mut self, recorded: &Recorded) {
        let Operation { id, undoes, .. } = &recorded.operation;
        if recorded.operation.kind() == Kind::Undo && is_complete(recorded) && self.by(id).is_none() {
            self.0.entry(undoes.clone()).or_insert_with(|| id.clone());
        }
    }
}

fn is_complete(recorded: &Recorded) -> bool {
    recorded.is_finished && !recorded.has_failed
}

pub(super) fn list(store: &Store, wanted: &List) -> HistoryAnswer {
    let all = store.operations();
    let is_named = |id: &str| id.starts_with(&wanted.id);
    let end =
        all.iter().rposition(|filed| is_named(&filed.id) && filed.time >= wanted.since).map_or(0, |last| last + 1);
    let top = Some(&wanted.path).filter(|path| !path.is_empty()).map(|path| spellings(&to_path(path)));
    let showing = Showing { wanted, top, censor: Censor::new(store, wanted.diff) };
    let (mut answer, mut undone) = (HistoryAnswer::default(), Undone::default());
    for (index, filed) in all[..end].iter().enumerate() {
        if wanted.limit > 0 && answer.records.len() >= wanted.limit as usize {
            answer.older = (end - index) as u64;
            break;
        }
        let recorded = match Recorded::read(filed) {
            Ok(recorded) => recorded,
            Err(error) => {
                let is_gone = error.kind() == io::ErrorKind::NotFound;
                answer.records.extend((is_named(&filed.id) && !is_gone).then(|| damaged(filed, &error)));
                continue;
            }
        };
        undone.pass(&recorded);
        let operation = &recorded.operation;
        let is_wanted = (is_named(&operation.id) || is_named(&operation.undoes))
            && recorded.ended >= wanted.since
            && !(wanted.without_repairs && operation.kind() == Kind::Repair);
        if is_wanted {
            answer.records.extend(showing.record(&recorded, undone.by(&filed.id)));
        }
    }
    answer
}

/// A path as it is written, without the links among its folders, and without any.
fn spellings(path: &Path) -> [PathBuf; 3] {
    [path.to_owned(), to_path(&state::name_of(path)), hostwright_host::files::node::resolve(path)]
}

fn damaged(filed: &Filed, error: &io::Error) -> Record {
    let operation = Operation { id: filed.id.clone(), started: filed.time, ..Operation::default() };
    Record { operation: Some(operation), time: filed.time, damage: error.to_string(), ..Record::default() }
}

struct Showing<'a> {
    wanted: &'a List,
    top: Option<[PathBuf; 3]>,
    censor: Censor,
}

impl Showing<'_> {
    fn is_within(&self, path: Option<&Path>) -> bool {
        self.top.as_ref().is_none_or(|tops| path.is_some_and(|path| tops.iter().any(|top| path.starts_with(top))))
    }

    /// None if it has changed nothing at the wanted path.
    fn record(&self, recorded: &Recorded, undone_by: Option<&String>) -> Option<Record> {
        let is_undo = recorded.operation.kind() == Kind::Undo;
        // An undo's other steps are the way to what its overview has.
        let steps = recorded.steps.iter().filter(|step| !is_undo || step.is_overview());
        let mut steps = Vec::from_iter(steps.filter_map(|step| self.step(step)));
        if steps.is_empty() && self.top.is_some() {
            return None;
        }
        let effect_count = steps.iter().map(|step| step.effects.len() as u64 + step.unlisted).sum();
        if !self.wanted.steps {
            steps.clear();
        }
        Some(Record {
            operation: Some(recorded.operation.clone()),
            time: recorded.began,
            steps,
            effect_count,
            is_unfinished: !is_complete(recorded),
            failed: recorded.has_failed || recorded.steps.iter().any(|step| step.failed),
            undone_by: undone_by.cloned().unwrap_or_default(),
            at_once: recorded.at_once(),
            pinned: recorded.baselines.iter().map(|change| change.name.clone()).collect(),
            damage: String::new(),
        })
    }

    fn step(&self, step: &Step) -> Option<record::Step> {
        let path_of = |effect: &Effect| effect.claim.as_ref().and_then(claims::path_of).map(to_path);
        let notes = Vec::from_iter(step.notes.iter().filter(|note| self.is_within(note.key.path())));
        let mut effects = step.effects.clone();
        effects.retain(|effect| self.is_within(path_of(effect).as_deref()));
        // A file in a tree has no effect of its own, and a task that was cut off has none at all.
        if effects.is_empty() && (self.top.is_some() || !step.has_ended) {
            effects = notes.iter().copied().filter_map(effect_of).collect();
        }
        if effects.is_empty() {
            return None;
        }
        // A path's effect has all that was there, and of what will be only what the task asks for.
        for effect in effects.iter_mut().filter(|effect| effect.kind() == Update && path_of(effect).is_some()) {
            effect.before.retain(|name, _| effect.after.contains_key(name));
        }
        let unlisted = effects.split_off(effects.len().min(EFFECTS_LISTED)).len() as u64;
        let mut shown = record::Step { effects, unlisted, failed: step.failed, ..record::Step::default() };
        if self.wanted.steps {
            let Doing { title, no_log, .. } = &step.doing;
            shown.doing = Some(Doing { title: self.censor.text(title), key: String::new(), ..step.doing.clone() });
            shown.user = step.doing.user.clone();
            shown.effects = shown.effects.into_iter().map(|effect| self.censor.effect(effect, *no_log)).collect();
            if self.wanted.diff && !no_log {
                let diffs = notes.iter().filter_map(|note| self.censor.diff(&note.before, note.after.as_ref()?));
                shown.diffs = diffs.take(EFFECTS_LISTED).collect();
            }
        }
        Some(shown)
    }
}

fn effect_of(note: &Note) -> Option<Effect> {
    match &note.after {
        Some(after) if readings::is_same(&note.before, after) => None,
        Some(after) => readings::effect(&note.before, after),
        None => {
            let claim = readings::claim(&note.before)?.clone();
            Some(hostwright_host::effect::Effect::update(claim).journalled().failed().into_parts().0)
        }
    }
}
