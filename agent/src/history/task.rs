//! A run's tasks on their way into the history, and the session that closes their operations.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hostwright_host::acting::Actor;
use hostwright_host::{Context, Intent};
use hostwright_modules::{self as modules, live};
use hostwright_proto::{Claim, Effect, Outcome, Recording, Run, Task, claim};

use super::keeper::{Direct, Keeper};
use super::keeper_socket::Remote;
use super::recorder::{CommitAsker, Ending, Recorder};
use super::store::Store;

fn has_the_store(recording: &Recording) -> bool {
    recording.keeps_own || nix::unistd::geteuid().is_root()
}

fn id_of(recording: &Recording) -> &str {
    recording.operation.as_ref().map_or("", |operation| &operation.id)
}

pub(crate) fn open_keeper(recording: &Recording) -> io::Result<Box<dyn Keeper>> {
    let operation = recording.operation.clone().unwrap_or_default();
    if !has_the_store(recording) {
        return Ok(Box::new(Remote::open(&operation)?));
    }
    crate::heal::kept::migrate();
    Ok(Box::new(Direct::open(&Store::own()?, &operation)?))
}

/// None for a request that is not recorded.
pub(crate) fn recorder_for(run: &Run, ask_commit: CommitAsker) -> Option<Recorder> {
    let mut recording = run.recording.as_deref().filter(|_| !run.preview && !run.look)?.clone();
    let doing = recording.doing.get_or_insert_default();
    doing.is_command = run.task.as_ref().is_some_and(|task| modules::command_line(task).is_some());
    doing.is_delegated = run.holder.as_ref().is_some_and(|holder| holder.brief);
    doing.notifies = !run.notifies.is_empty();
    let repeats = run.task.as_ref().map(|task| live::foreseen_repeats(task, doing)).unwrap_or_default();
    Some(Recorder::of_run(recording, open_keeper, ask_commit, repeats))
}

impl Recorder {
    pub(crate) fn after_task(&self, task: &Task, outcome: &mut Outcome, context: &Context) {
        let Recording { doing, is_judged_later, .. } = self.recording();
        let doing = doing.clone().unwrap_or_default();
        let counts = (outcome.changed || outcome.failed) && !is_judged_later;
        let is_recorded = counts || self.has_begun();
        let effects = if is_recorded { outcome.effects.clone() } else { Vec::new() };
        let repeats = match is_recorded || doing.is_handler {
            true => live::repeats(task, &doing, &outcome.effects),
            false => Vec::new(),
        };
        let claims = match doing.is_command {
            true => self.paths_that_it_may_have_written(task, context),
            false if self.has_begun() => modules::claims(task, context.environment),
            false => Vec::new(),
        };
        let ending = Ending { effects: Some(effects), repeats, failed: outcome.failed, claims, acts: Vec::new() };
        outcome.warnings.extend(self.end(ending, context));
    }

    /// These put on record even a command that counts as no change, but they begin no journal.
    fn paths_that_it_may_have_written(&self, task: &Task, context: &Context) -> Vec<Claim> {
        let (paths, recording) = (modules::paths_in_command(task, context.environment), self.recording());
        let id = id_of(recording);
        let has_journal = || has_the_store(recording) && Store::own().is_ok_and(|store| store.find(id).is_some());
        if paths.is_empty() || !(self.has_begun() || has_journal()) {
            return Vec::new();
        }
        paths.into_iter().map(|path| Claim { kind: Some(claim::Kind::File(path)) }).collect()
    }
}

/// The operations that one session's tasks may have added to.
#[derive(Default)]
pub(crate) struct Unclosed(Mutex<Vec<Open>>);

struct Open {
    recording: Recording,
    /// Only delegated tasks have come, so nobody will say when the run is over.
    is_in_passing: bool,
}

impl Unclosed {
    fn all(&self) -> MutexGuard<'_, Vec<Open>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note(&self, recorder: &Recorder, is_delegated: bool) {
        let (recording, mut all) = (recorder.recording(), self.all());
        match all.iter_mut().find(|open| id_of(&open.recording) == id_of(recording)) {
            Some(open) => open.is_in_passing &= is_delegated,
            // Root's last task may be a command that is not recorded, and that changes what earlier ones wrote.
            None if recorder.has_begun() || has_the_store(recording) => {
                let Recording { operation, keeps_own, .. } = recording.clone();
                let recording = Recording { operation, keeps_own, ..Recording::default() };
                all.push(Open { recording, is_in_passing: is_delegated });
            }
            None => {}
        }
    }

    /// Records a task that only the controller has found changed.
    pub(crate) fn remember(&self, recording: Recording) -> Vec<String> {
        let recorder = Recorder::new(recording, Actor::own(), open_keeper);
        let ending = Ending { effects: Some(vec![Effect::default()]), ..Ending::default() };
        let warnings = recorder.end(ending, &Context::unlinked(Intent::Preview));
        self.note(&recorder, true);
        warnings
    }

    /// `is_finished` unless the session is cut off. Returns the warnings.
    pub(crate) fn close(&self, is_finished: bool) -> Vec<String> {
        let close = |Open { recording, is_in_passing }: Open| {
            let operation = recording.operation.clone().unwrap_or_default();
            if !has_the_store(&recording) {
                return Remote::open(&operation)?.close(is_finished || is_in_passing);
            }
            let keeper = Direct::find(&Store::own()?, &operation.id);
            keeper.map_or(Ok(()), |mut keeper| keeper.close(is_finished || is_in_passing))
        };
        let errors = std::mem::take(&mut *self.all()).into_iter().filter_map(|open| close(open).err());
        errors.map(|error| format!("the host's history lacks the end of this run: {error}")).collect()
    }
}
