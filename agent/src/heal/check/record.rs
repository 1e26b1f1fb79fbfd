//! A check's repairs in the host's history, as one operation. The copies that the log names are the history's too.

use std::io;
use std::path::{Path, PathBuf};

use hostwright_host::acting::Actor;
use hostwright_host::stake::{Reach, Stake, Witness};
use hostwright_host::{Context, Intent, journal};
use hostwright_modules::live;
use hostwright_proto::operation::Kind;
use hostwright_proto::{Claim, Doing, Effect, Handler, Operation, Recording, Task};

use crate::account;
use crate::heal::plan::Step;
use crate::heal::store::blobs::open_plain;
use crate::history::keeper::{Direct, Keeper};
use crate::history::recorder::{Ending, Recorder};
use crate::history::store::Store;
use crate::history::store::limits::CHANGE_LIMIT;
use crate::history::{self, task};
use crate::resident::paths::cannot;

pub(super) struct Repairs {
    operation: Operation,
    is_open: bool,
}

impl Repairs {
    pub(super) fn new(operator: &str) -> Self {
        let (id, started) = (format!("{:032x}", fastrand::u128(..)), history::now());
        let operation =
            Operation { id, kind: Kind::Repair.into(), started, operator: operator.into(), ..Operation::default() };
        Self { operation, is_open: false }
    }

    /// Notes what a repair's claims are now. The module tells the recorder of the rest, unless it runs as another user.
    pub(super) fn begin<'c>(
        &mut self,
        baseline: &str,
        step: &Step,
        claims: impl Iterator<Item = &'c Claim>,
    ) -> Recorder {
        let doing = Doing {
            title: step.title(),
            key: step.entries().next().map(|entry| entry.key.clone()).unwrap_or_default(),
            at_once: step.at_once().unwrap_or(0),
            no_log: step.entries().any(|entry| entry.no_log),
            ..Doing::default()
        };
        let secrets = step.entries().flat_map(|entry| entry.secrets.clone()).collect();
        let user = step.entries().next().and_then(|entry| account::find(&entry.user).ok());
        let actor = user.and_then(|user| Actor::of(user.uid.as_raw()).ok()).unwrap_or_else(Actor::own);
        self.note(baseline, Recording { doing: Some(doing), secrets, ..Recording::default() }, actor, claims)
    }

    /// The same for a handler, or for taking a repair back.
    pub(super) fn begin_other(&mut self, baseline: &str, title: &str, claims: &[Claim]) -> Recorder {
        let doing = Some(Doing { title: title.into(), ..Doing::default() });
        self.note(baseline, Recording { doing, ..Recording::default() }, Actor::own(), claims.iter())
    }

    fn note<'c>(
        &mut self,
        baseline: &str,
        recording: Recording,
        actor: Actor,
        claims: impl Iterator<Item = &'c Claim>,
    ) -> Recorder {
        if !std::mem::replace(&mut self.is_open, true) {
            self.operation.playbooks = vec![baseline.into()];
        }
        let recorder =
            Recorder::new(Recording { operation: Some(self.operation.clone()), ..recording }, actor, task::open_keeper);
        let shallow = |stake| match stake {
            Stake::Path { path, reach, .. } => Stake::path(path, reach.min(Reach::Content)),
            live => live,
        };
        let stakes = Vec::from_iter(claims.flat_map(|claim| &claim.kind).map(Stake::of).map(shallow));
        // Only a file that cannot be kept stops a repair, and `former` sees to that.
        let _ = recorder.before(&stakes, &Context::unlinked(Intent::Apply));
        recorder
    }

    /// An undo of the repair repeats these handlers, even if they get their turn only in a later check.
    pub(super) fn end(recorder: &Recorder, handlers: &[Handler], failed: bool) {
        let ending = Ending { repeats: handlers.iter().flat_map(repeats_of).collect(), failed, ..Ending::default() };
        recorder.end(ending, &Context::unlinked(Intent::Apply));
    }

    pub(super) fn end_handler(recorder: &Recorder, handler: &Handler, acts: Vec<Effect>, failed: bool) {
        let ending = Ending { acts, repeats: repeats_of(handler), failed, ..Ending::default() };
        recorder.end(ending, &Context::unlinked(Intent::Apply));
    }

    pub(super) fn close(&self) -> io::Result<()> {
        let store = Store::own()?;
        match Direct::find(&store, &self.operation.id).filter(|_| self.is_open) {
            Some(mut journal) => journal.close(true),
            None => store.expire(),
        }
    }
}

fn repeats_of(handler: &Handler) -> Vec<Task> {
    let mut repeats = Vec::new();
    for entry in handler.entries.iter().filter(|entry| entry.user == "root") {
        let Some(task) = &entry.task else { continue };
        if hostwright_modules::unit_wish(task).is_some() {
            repeats.push(task.clone());
        } else if entry.environment.is_empty() && entry.secrets.is_empty() {
            let doing =
                Doing { is_handler: true, tagged_heal: entry.tagged_heal, no_log: entry.no_log, ..Doing::default() };
            repeats.extend(live::foreseen_repeats(task, &doing));
        }
    }
    repeats
}

impl journal::Keeper for Repairs {
    fn keep(&mut self, original: &Path) -> io::Result<PathBuf> {
        let mut file = open_plain(original).map_err(cannot("keep", original))?;
        let size = file.metadata()?.len();
        if size > CHANGE_LIMIT {
            return Err(io::Error::other(format!("{} is too large to keep a copy of", original.display())));
        }
        let store = Store::own()?;
        self.is_open = true;
        let mut keep = || {
            let mut journal = Direct::open(&store, &self.operation)?;
            journal.reserve(size)?;
            let sha256 = journal.keep(&mut file, size)?;
            journal.sync().map(|()| store.content_path(&sha256))
        };
        keep().map_err(cannot("keep", original))
    }
}
