//! What one step leaves for its host's draft.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use hostwright_lang::{Result, Value};
use hostwright_proto::meta::Action;
use hostwright_proto::{self as proto, Become, Blob, Class, Entry, Fact, Holder};
use prost::Message;
use ring::digest::{SHA256, digest};

use super::flow;
use super::forgone::Forgone;
use crate::engine::{Connection, Effect, Status, Step, Stop, TaskResult};
use crate::playbook::Keyword;
use crate::transport::{Offer, Target};
use crate::vars::Dependence;

#[derive(Clone, Default)]
pub(crate) struct Note {
    /// Without its key, title and handlers.
    pub(super) entry: Entry,
    pub(super) offer: Offer,
    pub(super) notify: Vec<String>,
    /// The task for the check of the run's units, even if it is not pinned.
    pub(super) ran: Option<proto::Task>,
    /// None for a task that was skipped or delegated.
    pub(super) way: Option<Way>,
}

/// How a task reached its host, which the pin will too: a play's variables may be needed for that.
#[derive(Clone)]
pub(super) struct Way {
    pub(super) target: Target,
    pub(super) root: Result<Option<Become>>,
    pub(super) is_enrolled: bool,
}

impl Note {
    /// None unless the run pins.
    pub(crate) async fn of(
        step: &Step<'_>,
        connection: &Connection<'_>,
        run: &proto::Run,
        offer: &Offer,
    ) -> std::result::Result<Option<Self>, Stop> {
        if step.job.shared.options.pinning.is_none() {
            return Ok(None);
        }
        let mut entry = Entry {
            task: run.task.clone(),
            environment: run.environment.clone(),
            tagged_heal: is_tagged(step, "heal"),
            no_log: step.no_log(),
            at_once: at_once(step)?,
            playbooks: step.job.stage.playbooks(),
            ..Entry::default()
        };
        let way = match is_delegated(step) {
            true => None,
            false => {
                let target = connection.target()?;
                let link = step.job.shared.connections.link(&target).await?;
                entry.user =
                    connection.identity(&link)?.map_or_else(|| link.user().to_owned(), |identity| identity.user);
                Some(Way { target, root: connection.root(&link), is_enrolled: link.enrolled_as().is_some() })
            }
        };
        if step.job.only_renders {
            let (retries, delay) = step.retries()?;
            (entry.retries, entry.delay) = (retries.try_into().unwrap_or(u32::MAX), delay.as_secs_f32().ceil() as u32);
            entry.may_fail =
                matches!(step.flag(Keyword::IgnoreErrors), Ok(Some(true))) || is_never(step, Keyword::FailedWhen);
        }
        let ran = run.task.clone().filter(|_| !is_tagged(step, "no_heal") && !run.preview);
        let mut note = Self { entry, way, ran, ..Self::default() };
        note.rest_on(&step.dependence());
        match uncovered(step, run) {
            Some(why) => note.uncover(why),
            None => note.offer.clone_from(offer),
        }
        let blob = |(hash, content): (&Vec<u8>, &crate::transport::Content)| Blob {
            sha256: hash.clone(),
            size: content.size(),
            sha1: String::new(),
        };
        note.entry.blobs = note.offer.iter().map(blob).collect();
        note.entry.blobs.sort_by(|a, b| a.sha256.cmp(&b.sha256));
        Ok(Some(note))
    }

    fn skipped(keeps_earlier: bool) -> Self {
        Self { entry: Entry { keeps_earlier, ..Entry::default() }, ..Self::default() }
    }

    fn rest_on(&mut self, dependence: &Dependence) {
        let hash = |value| digest(&SHA256, &crate::catalog::coerce::open(value).encode_to_vec()).as_ref().to_vec();
        let facts = dependence.facts.iter();
        let facts = facts
            .map(|(name, value)| Fact { name: name.clone(), sha256: value.as_ref().map(hash).unwrap_or_default() });
        self.entry.facts = facts.collect();
        self.entry.depends_on = dependence.cause.as_deref().unwrap_or_default().into();
    }

    /// Its arguments may be secret, and the host has no more use for them.
    pub(super) fn uncover(&mut self, why: &str) {
        let (task, class) = (Some(proto::Task::default()), Class::Uncovered.into());
        self.entry = Entry { task, class, reason: why.into(), ..Entry::default() };
        (self.offer, self.notify) = Default::default();
    }
}

fn is_tagged(step: &Step, tag: &str) -> bool {
    step.job.task.context.tags.iter().any(|own| own == tag)
}

fn at_once(step: &Step) -> Result<u32> {
    let throttle = step.number(Keyword::Throttle)?.filter(|count| *count > 0);
    let limit = throttle.into_iter().chain(step.job.stage.serial.map(|count| count as u64)).min();
    Ok(limit.map_or(0, |count| count.try_into().unwrap_or(u32::MAX)))
}

/// With `changed_when: false` a task never notifies.
pub(super) fn never_changes(step: &Step) -> bool {
    is_never(step, Keyword::ChangedWhen)
}

fn is_never(step: &Step, keyword: Keyword) -> bool {
    let is_false = |condition: &&Value| condition.to_inert().to_string().trim().eq_ignore_ascii_case("false");
    step.job.task.context.accumulated(keyword).iter().any(is_false)
}

pub(crate) fn is_delegated(step: &Step) -> bool {
    step.delegate.as_ref().is_some_and(|delegate| *delegate != step.job.host)
}

/// Why the task cannot be pinned, going by its keywords.
fn uncovered(step: &Step, run: &proto::Run) -> Option<&'static str> {
    match () {
        () if is_tagged(step, "no_heal") => Some("tagged no_heal"),
        () if is_delegated(step) => Some("delegated"),
        () if matches!(step.flag(Keyword::RunOnce), Ok(Some(true))) => Some("run_once"),
        () if step.no_log() && !is_tagged(step, "heal") => Some("no_log, and not tagged heal"),
        // They are the old baseline's until the next pin, so they are suspended and never refused for their owner.
        () if matches!(run.task, Some(proto::Task { module: Some(proto::task::Module::KubernetesPackages(_)) })) => {
            Some("an upgrade")
        }
        () if run.preview && !matches!(step.flag(Keyword::CheckMode), Ok(None)) => Some("check_mode"),
        () => None,
    }
}

/// Tells an enrolled host whose task this is, which baseline it is meant for, and what it notifies.
pub(crate) fn announce(step: &Step, run: &mut proto::Run) {
    run.holder = Some(Holder { brief: is_delegated(step), ..super::RUN.clone() });
    let pinning = step.job.shared.options.pinning.as_ref().filter(|_| uncovered(step, run).is_none());
    run.intention = pinning.map(|pinning| pinning.intention.clone());
    if !run.preview && !is_delegated(step) && !never_changes(step) {
        // One that reads the task's own result is known only afterwards.
        let names = step.keyword(Keyword::Notify).ok().flatten().unwrap_or_else(|| Value::from(Vec::new()));
        let notified = |name: &Value| step.job.stage.notified(&name.to_string(), &step.job.shared.screen);
        run.notifies = names.one_or_many().iter().map(notified).collect();
    }
}

/// Completes the notes of a step that is over.
pub(crate) fn annotate(step: &Step, result: &mut TaskResult) {
    let Some(pinning) = &step.job.shared.options.pinning else { return };
    let dependence = Arc::new(step.dependence());
    match result.status {
        Status::Skipped => {
            let mut note = Note::skipped(dependence.cause.is_some());
            note.rest_on(&dependence);
            if !dependence.is_empty() {
                let forgone = Forgone::of(step);
                note.entry.skipped_subjects = forgone.subjects;
                result.effects.push(flow::depends(None, forgone.variables, &dependence, false));
            }
            result.notes.push(note);
        }
        Status::Unreachable => result.notes.push(Note::skipped(true)),
        Status::Failed => {
            for note in &mut result.notes {
                note.uncover("it failed");
                note.ran = None;
            }
        }
        Status::Ok | Status::Declined if never_changes(step) => {}
        Status::Ok | Status::Declined => {
            for note in result.notes.iter_mut().filter(|note| note.entry.class() != Class::Uncovered) {
                note.notify = result.notify.iter().map(Value::to_string).collect();
            }
        }
    }
    let leaves_tasks_out = |effect: &Effect| match effect {
        Effect::Meta(Action::EndHost | Action::EndPlay | Action::EndBatch | Action::EndRole) => {
            dependence.cause.is_some()
        }
        other => matches!(other, Effect::Meta(Action::ClearHostErrors)),
    };
    pinning.is_partial.fetch_or(result.effects.iter().any(leaves_tasks_out), Ordering::Relaxed);
    let passed_on = flow::pass_on(step, result, &dependence);
    result.effects.extend(passed_on);
}
