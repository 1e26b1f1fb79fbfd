//! What one step leaves for its host's draft.

use std::sync::Arc;

use hostwright_engine::{self as engine, Context, Directive, Forgone, Outgoing, Status, Stop, TaskResult};
use hostwright_lang::{Result, Value};
use hostwright_playbook::Keyword;
use hostwright_playbook::vars::{Dependence, Update};
use hostwright_proto::{self as proto, Become, Blob, Class, Entry, Fact};
use hostwright_transport::{Offer, Target};
use prost::Message;
use ring::digest::{SHA256, digest};

#[derive(Clone, Default)]
pub(crate) struct Note {
    /// Without its key, title and handlers.
    pub(crate) entry: Entry,
    pub(crate) offer: Offer,
    pub(crate) notify: Vec<String>,
    /// The task for the check of the run's units, even if it is not pinned.
    pub(crate) ran: Option<proto::Task>,
    /// A task that is not pinned, so that what it owns is not taken for a leftover.
    pub(crate) unpinned: Option<Entry>,
    /// None for a task that was skipped or delegated.
    pub(crate) route: Option<Route>,
}

/// How a task reached its host, which the pin will too: a play's variables may be needed for that.
#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) target: Target,
    pub(crate) root: Result<Option<Become>>,
    pub(crate) is_enrolled: bool,
}

impl Route {
    pub(crate) fn is_local(&self) -> bool {
        matches!(self.target, Target::Local { .. })
    }
}

impl Note {
    pub(crate) fn erased(self) -> engine::Note {
        Box::new(self)
    }

    /// A run has one hook, so all of a result's notes are of this type.
    pub(crate) fn recover(notes: Vec<engine::Note>) -> Vec<Self> {
        notes.into_iter().filter_map(|note| note.downcast().ok()).map(|note| *note).collect()
    }

    /// The host runs a handler by itself, so it must also know how to retry it, and whether it may fail.
    pub(crate) async fn of_handler(outgoing: Outgoing<'_>) -> std::result::Result<Self, Stop> {
        let context = outgoing.context;
        let (delay, retries) = (context.delay()?, context.retry_count()?);
        let entry = Entry {
            retries: retries.try_into().unwrap_or(u32::MAX),
            delay: if retries == 0 { 0 } else { delay.as_secs_f32().ceil() as u32 },
            may_fail: matches!(context.flag(Keyword::IgnoreErrors), Ok(Some(true)))
                || context.is_never(Keyword::FailedWhen),
            ..Entry::default()
        };
        Self::of(outgoing, entry).await
    }

    pub(crate) async fn of_task(outgoing: Outgoing<'_>) -> std::result::Result<Self, Stop> {
        Self::of(outgoing, Entry::default()).await
    }

    async fn of(outgoing: Outgoing<'_>, base: Entry) -> std::result::Result<Self, Stop> {
        let Outgoing { context, connection, run, offer } = outgoing;
        let mut entry = Entry {
            task: run.task.clone(),
            environment: run.environment.clone(),
            tagged_heal: context.is_tagged("heal"),
            no_log: context.no_log(),
            at_once: context.at_once()?,
            playbooks: context.stage().playbooks(),
            ..base
        };
        let route = match context.is_delegated() {
            true => None,
            false => {
                let (target, link) = context.link(connection).await?;
                entry.user =
                    connection.identity(&link)?.map_or_else(|| link.user().to_owned(), |identity| identity.user);
                Some(Route { target, root: connection.root(&link), is_enrolled: link.enrolled_as().is_some() })
            }
        };
        let ran = run.task.clone().filter(|_| !context.is_tagged("no_heal") && !run.preview);
        let mut note = Self { entry, route, ran, ..Self::default() };
        note.rest_on(&context.dependence());
        match uncovered(context, run) {
            Some(why) => note.uncover(why),
            None => note.offer.clone_from(offer),
        }
        let blob = |(hash, content): (&Vec<u8>, &hostwright_transport::Content)| Blob {
            sha256: hash.clone(),
            size: content.size(),
            sha1: String::new(),
        };
        note.entry.blobs = note.offer.iter().map(blob).collect();
        note.entry.blobs.sort_by(|a, b| a.sha256.cmp(&b.sha256));
        Ok(note)
    }

    fn skipped(keeps_earlier: bool) -> Self {
        Self { entry: Entry { keeps_earlier, ..Entry::default() }, ..Self::default() }
    }

    fn rest_on(&mut self, dependence: &Dependence) {
        let hash = |value| digest(&SHA256, &hostwright_catalog::coerce::open(value).encode_to_vec()).as_ref().to_vec();
        let facts = dependence.facts.iter();
        let facts = facts
            .map(|(name, value)| Fact { name: name.clone(), sha256: value.as_ref().map(hash).unwrap_or_default() });
        self.entry.facts = facts.collect();
        self.entry.depends_on = dependence.cause.as_deref().unwrap_or_default().into();
    }

    /// Its arguments may be secret, so the host stores none of them.
    pub(crate) fn uncover(&mut self, why: &str) {
        let (task, class) = (Some(proto::Task::default()), Class::Uncovered.into());
        let old = std::mem::replace(&mut self.entry, Entry { task, class, reason: why.into(), ..Entry::default() });
        if old.class() != Class::Uncovered && self.route.is_some() {
            self.unpinned = Some(Entry { task: old.task, environment: old.environment, ..Entry::default() });
        }
        (self.offer, self.notify) = Default::default();
    }
}

/// Why the task cannot be pinned, going by its keywords.
pub(crate) fn uncovered(context: &Context, run: &proto::Run) -> Option<&'static str> {
    if context.is_tagged("no_heal") {
        Some("tagged no_heal")
    } else if context.is_delegated() {
        Some("delegated")
    } else if matches!(context.flag(Keyword::RunOnce), Ok(Some(true))) {
        Some("run_once")
    } else if context.no_log() && !context.is_tagged("heal") {
        Some("no_log, and not tagged heal")
    } else if let Some(why) = run.task.as_ref().and_then(hostwright_modules::unpinned) {
        Some(why)
    } else if run.preview && !matches!(context.flag(Keyword::CheckMode), Ok(None)) {
        Some("check_mode")
    } else {
        None
    }
}

/// Completes the notes of a step that is over.
pub(crate) fn complete(
    context: &Context,
    result: &mut TaskResult,
    dependence: &Arc<Dependence>,
    notes: &mut Vec<Note>,
) {
    match result.status {
        Status::Skipped => {
            let mut note = Note::skipped(dependence.cause.is_some());
            note.rest_on(dependence);
            if !dependence.is_empty() {
                let forgone = Forgone::of(context);
                note.entry.skipped_subjects = forgone.subjects;
                let update =
                    Update::Depends { names: forgone.variables, dependence: dependence.clone(), replaces: false };
                result.directives.push(Directive::Learn(None, update));
            }
            notes.push(note);
        }
        Status::Unreachable => notes.push(Note::skipped(true)),
        Status::Failed => {
            for note in notes {
                note.uncover("it failed");
                note.ran = None;
            }
        }
        // With `changed_when: false` a task never notifies.
        Status::Ok | Status::Declined if context.is_never(Keyword::ChangedWhen) => {}
        Status::Ok | Status::Declined => {
            for note in notes.iter_mut().filter(|note| note.entry.class() != Class::Uncovered) {
                note.notify = result.notify.iter().map(Value::to_string).collect();
            }
        }
    }
}
