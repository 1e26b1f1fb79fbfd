//! What an ordinary run does on an enrolled host: it takes the lock, and has each change admitted first.
//!
//! `admission` suspends what a task claims. `snapshot` finds, when the run is over, what else it has left different.

mod admission;
pub(crate) mod admission_socket;
pub(super) mod snapshot;
pub(super) mod suspensions;

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use hostwright_host::stake::Witness;
use hostwright_host::{Context, Link, Reserved, Stream};
use hostwright_modules::{self as modules, Healing};
use hostwright_proto::{Admission, Admitted, Blob, Entry, Finish, Holder, Notifications, Outcome, Run, Task};

use super::{fault, lock};
use crate::history::task::Unclosed;
use crate::resident::settings;

pub(crate) use super::lock::Held;

/// One session's hold on the host.
#[derive(Default)]
pub(crate) struct RunLock {
    kept: Option<Arc<Held>>,
    /// For a controller that names none, because it connected before the host was enrolled.
    unnamed: Option<Holder>,
    /// So that the tasks which many hosts delegate here do not wait one after another.
    refused: Option<(Instant, String)>,
}

impl RunLock {
    /// Takes the lock if the task may write, and names the holder in it. The task keeps the result while it runs.
    pub(crate) async fn take_for(&mut self, run: &mut Run) -> Result<Option<Arc<Held>>, String> {
        if !concerns_the_healer(run) {
            run.holder = None;
            return Ok(None);
        }
        if run.look {
            // It stands for a task that would hold the lock. A worker's session has seen to that, and left no holder.
            let is_covered = run.holder.take().is_none() || self.kept.is_some();
            return if is_covered { Ok(None) } else { Err("a look does not take the lock".into()) };
        }
        let unnamed = || Holder { run: fastrand::u128(..).to_string(), description: "a run".into(), brief: false };
        let holder = run.holder.get_or_insert_with(|| self.unnamed.get_or_insert_with(unnamed).clone()).clone();
        if self.kept.is_some() {
            return Ok(self.kept.clone());
        } else if let Some((_, refusal)) = self.refused.as_ref().filter(|(when, _)| when.elapsed() < lock::WAIT_FOR_RUN)
        {
            return Err(refusal.clone());
        }
        let is_brief = holder.brief;
        let acquired = tokio::task::spawn_blocking(move || lock::acquire(&holder)).await;
        match acquired.unwrap_or_else(|error| Err(io::Error::other(error))).map(Arc::new) {
            Ok(held) if is_brief => Ok(Some(held)),
            Ok(held) => Ok(Some(self.kept.insert(held).clone())),
            // Only root and the login user can lock the host. For other users' workers, the session has done it.
            Err(error) if error.kind() != ErrorKind::WouldBlock && !nix::unistd::geteuid().is_root() => Ok(None),
            Err(error) => Err(self.refused.insert((Instant::now(), error.to_string())).1.clone()),
        }
    }
}

fn concerns_the_healer(run: &Run) -> bool {
    let may_write = !run.preview && run.task.as_ref().is_some_and(|task| modules::healing(task) != Healing::Reads);
    may_write && Path::new(settings::FILE).exists() && !hostwright_host::rehearsal::is_inside()
}

/// What one session's tasks have asked for since it began, or since the run last said that it had finished.
#[derive(Default)]
pub(crate) struct Visit {
    ending: Mutex<Option<Admission>>,
    pub(crate) unclosed: Unclosed,
}

impl Visit {
    fn open(&self) -> MutexGuard<'_, Option<Admission>> {
        self.ending.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with<T>(&self, run: &Run, work: impl FnOnce(&mut Admission) -> T) -> T {
        let mut open = self.open();
        let ending = open.get_or_insert_with(|| Admission { snapshot: fastrand::u64(..), ..Admission::default() });
        ending.holder = run.holder.clone().or(ending.holder.take());
        ending.intention = run.intention.clone().or(ending.intention.take());
        work(ending)
    }

    /// Nothing is `said` if the session is cut off. Returns the warnings.
    pub(crate) fn finish(&self, said: Option<Finish>) -> Vec<String> {
        let mut warnings = self.unclosed.close(said.is_some());
        warnings.extend(self.suspend_changed(said.unwrap_or_default()));
        warnings
    }

    /// Has what the tasks left different suspended, and returns the warnings about it.
    fn suspend_changed(&self, said: Finish) -> Vec<String> {
        let Some(mut ending) = self.open().take() else { return Vec::new() };
        ending.holder = said.holder.or(ending.holder);
        ending.intention = said.intention.or(ending.intention);
        ending.ending.get_or_insert_default();
        let failed = |error| vec![format!("the healer may undo this run: {error}")];
        ask(&ending).map_or_else(failed, |admitted| admitted.warnings)
    }

    /// Runs a task that [`RunLock::take_for`] has seen.
    pub(crate) fn run(&self, run: &Run, task: &Task, context: &Context) -> Outcome {
        if !concerns_the_healer(run) {
            return modules::run(task, context);
        }
        // Neither of these ends with the session's lock.
        if run.job.is_some() || run.holder.as_ref().is_some_and(|holder| holder.brief) {
            let own = Self::default();
            let mut outcome = own.run_admitted(run, task, context);
            outcome.warnings.extend(own.finish(None));
            return outcome;
        }
        self.run_admitted(run, task, context)
    }

    fn run_admitted(&self, run: &Run, task: &Task, context: &Context) -> Outcome {
        let snapshot = self.with(run, |ending| ending.snapshot);
        let link = Admitting { link: context.link, run, task, snapshot, before: Mutex::default() };
        let mut outcome =
            modules::run(task, &Context { link: if run.look { context.link } else { &link }, ..*context });
        if let Some((admission, before)) = link.before.into_inner().unwrap_or_else(PoisonError::into_inner) {
            fault::point("after a run's change");
            outcome.warnings.extend(before.warnings);
            if before.suspends {
                let after = ask(&Admission { done: true, notifications: None, ..admission });
                outcome.warnings.extend(after.map_or_else(|error| vec![error.to_string()], |after| after.warnings));
            }
        }
        let is_command = modules::healing(task) == Healing::Command;
        let has_spoken = if is_command { outcome.changed } else { !outcome.failed };
        let claims = match is_command {
            true => modules::named_by_command(task, &run.environment),
            false => modules::claims(task, &run.environment),
        };
        if has_spoken && !claims.is_empty() {
            let entry =
                Entry { task: Some(task.clone()), claims, environment: run.environment.clone(), ..Entry::default() };
            self.with(run, |ending| ending.ending.get_or_insert_default().tasks.push(entry));
        }
        outcome
    }
}

/// Amends the list of handlers that runs owe, and returns it.
pub(crate) fn amend(notifications: Notifications) -> io::Result<Admitted> {
    ask(&Admission { notifications: Some(notifications), ..Admission::default() })
}

fn ask(admission: &Admission) -> io::Result<Admitted> {
    if nix::unistd::geteuid().is_root() {
        admission::admit(admission, None)
    } else {
        Ok(admission_socket::ask(admission))
    }
}

struct Admitting<'a> {
    link: &'a dyn Link,
    run: &'a Run,
    task: &'a Task,
    snapshot: u64,
    before: Mutex<Option<(Admission, Admitted)>>,
}

impl Link for Admitting<'_> {
    fn fetch(&self, blob: &Blob, into: &mut dyn Write) -> io::Result<()> {
        self.link.fetch(blob, into)
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        self.link.output(stream, bytes);
    }

    fn notice(&self, text: &str) {
        self.link.notice(text);
    }

    fn reserved(&self) -> Result<Reserved, String> {
        self.link.reserved()
    }

    fn witness(&self) -> Option<&dyn Witness> {
        self.link.witness()
    }

    fn cancelled(&self) -> bool {
        self.link.cancelled()
    }

    fn only_looks(&self) -> bool {
        self.link.only_looks()
    }

    fn is_unread(&self) -> bool {
        self.link.is_unread()
    }

    fn unread_values(&self) -> &[String] {
        self.link.unread_values()
    }

    fn is_before_2_22(&self) -> bool {
        self.link.is_before_2_22()
    }

    fn remote_tmp(&self) -> Option<&str> {
        self.link.remote_tmp()
    }

    fn is_background(&self) -> bool {
        self.link.is_background()
    }

    fn asks_first(&self) -> bool {
        self.link.asks_first()
    }

    fn propose(&self, effects: Vec<hostwright_proto::Effect>) -> Result<(), String> {
        self.link.propose(effects)
    }

    fn before_change(&self) -> Result<(), String> {
        let mut before = self.before.lock().unwrap_or_else(PoisonError::into_inner);
        if before.is_some() {
            return Ok(());
        }
        let admission = Admission {
            holder: self.run.holder.clone(),
            intention: self.run.intention.clone(),
            task: Some(self.task.clone()),
            claims: modules::claims(self.task, &self.run.environment),
            environment: self.run.environment.clone(),
            snapshot: self.snapshot,
            is_job: self.run.job.is_some(),
            not_behind: self.run.recording.as_ref().and_then(|recording| recording.not_behind.clone()),
            notifications: Some(Notifications { owed: self.run.notifies.clone(), settled: Vec::new() })
                .filter(|notifications| !notifications.owed.is_empty()),
            ..Admission::default()
        };
        let mut admitted =
            ask(&admission).map_err(|error| format!("cannot tell the healer of this change: {error}"))?;
        admitted.refusal.take().map_or(Ok(()), Err)?;
        *before = Some((admission, admitted));
        self.link.before_change()
    }
}
