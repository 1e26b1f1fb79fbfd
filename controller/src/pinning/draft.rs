//! One host's baseline while the run is making it, and the request that pins it.

use std::collections::BTreeSet;
use std::sync::Arc;

use hostwright_lang::Error;
use hostwright_proto::{self as proto, Baseline, Checkup, Class, Entry, Handler, Outline, Pin, Pinned, reply, request};
use prost::Message;

use super::note::{Note, Way};
use crate::engine::{Shared, Status, Stop, TaskResult};
use crate::playbook::{Origin, Play, Task};
use crate::report::Screen;
use crate::transport::{Answer, Call, Content, Offer, Target};

/// A task may hold text from its host, which must not get a long list of guesses at secrets confirmed.
const SEARCHED_FOR_SECRETS: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Draft {
    notes: Vec<Note>,
    /// How many of the notes have their handlers.
    resolved: usize,
    way: Option<Way>,
    /// The tasks and handlers that really ran, in their order, each with whether that was on the controller.
    ran: Vec<(proto::Task, bool)>,
    /// All tasks of the host's plays and includes, whether or not they ran.
    written: Vec<Arc<[Arc<Task>]>>,
    includes: Vec<Arc<Task>>,
    /// Set for a partial pin.
    playbooks: Vec<String>,
    has_notes: bool,
}

/// A handler as one host would run it.
#[derive(Clone)]
pub(crate) struct Rendered {
    handler: Handler,
    offer: Offer,
    /// The handlers that it notifies in turn.
    pub(crate) notify: Vec<String>,
}

impl Way {
    fn is_local(&self) -> bool {
        matches!(self.target, Target::Local { .. })
    }

    /// Has root serve a request. A failed outcome is an error.
    async fn call(&self, shared: &Shared, request: request::Kind, offered: &Offer) -> Result<Answer, Stop> {
        let link = shared.connections.link(&self.target).await?;
        if let Some((version, _)) = link.foreign_vocabulary().filter(|(_, words)| !words.contains("Request.checkup")) {
            let error = Error::new(format!("the host's agent ({version}) is too old to store this baseline"));
            return Err(error.hint("run `hostwright enroll` to upgrade it").into());
        }
        match link.call(Call { request, identity: self.root.clone()?, offered, on_output: &drop }).await? {
            Answer::Outcome(outcome) if outcome.failed => Err(Error::new(outcome.msg()).into()),
            answer => Ok(answer),
        }
    }
}

/// It travels as content, since it can be larger than a message.
fn offer(baseline: &Baseline, offered: &mut Offer) -> Result<proto::Blob, Error> {
    let content = Content::Memory(baseline.encode_to_vec().into());
    let blob = content.blob().map_err(|error| Error::new(error.to_string()))?;
    offered.insert(blob.sha256.clone(), content);
    Ok(blob)
}

impl Draft {
    pub(crate) fn record(&mut self, task: &Task, title: &str, notes: Vec<Note>) {
        self.has_notes = true;
        for mut note in notes {
            if let (Some(task), Some(way)) = (note.ran.take(), &note.way) {
                self.ran.push((task, way.is_local()));
            }
            let is_better = |way: &&Way| !way.is_local() || self.way.as_ref().is_none_or(Way::is_local);
            self.way = note.way.as_ref().filter(is_better).cloned().or(self.way.take());
            if task.origin == Origin::Written {
                (note.entry.key, note.entry.title) = (task.identity(), title.into());
                self.notes.push(note);
            }
        }
    }

    pub(crate) fn outline_play(&mut self, play: &Play) {
        self.written.push(play.written.clone());
    }

    pub(crate) fn outline_include(&mut self, include: &Arc<Task>, written: Arc<[Arc<Task>]>) {
        self.includes.push(include.clone());
        self.written.push(written);
    }

    pub(crate) fn name_playbooks(&mut self, names: &[String]) {
        self.playbooks = Vec::from_iter(BTreeSet::from_iter(names.iter().cloned()));
    }

    /// So that a partial pin can drop the entries of tasks that are gone.
    fn outline(&self) -> Option<Outline> {
        let keys = |tasks: &mut dyn Iterator<Item = &Arc<Task>>| {
            Vec::from_iter(BTreeSet::from_iter(tasks.map(|task| task.identity())))
        };
        (!self.playbooks.is_empty()).then(|| Outline {
            playbooks: self.playbooks.clone(),
            tasks: keys(&mut self.written.iter().flat_map(|tasks| tasks.iter())),
            includes: keys(&mut self.includes.iter()),
        })
    }

    pub(crate) fn has_notes(&self) -> bool {
        self.has_notes
    }

    /// What each task without its handlers yet notifies. [`Self::attach`] takes their handlers in this order.
    pub(crate) fn notifications(&self) -> Vec<Vec<String>> {
        self.notes[self.resolved..].iter().map(|note| note.notify.clone()).collect()
    }

    pub(crate) fn attach(&mut self, handlers: impl IntoIterator<Item = Rendered>) {
        let Some(note) = self.notes.get_mut(self.resolved) else { return };
        self.resolved += 1;
        for Rendered { handler, offer, .. } in handlers {
            note.entry.handlers.push(handler);
            note.offer.extend(offer);
        }
    }

    pub(crate) fn is_enrolled(&self) -> bool {
        self.way.as_ref().is_some_and(|way| way.is_enrolled)
    }

    /// Until a task has gone to the host, nothing is known of its agent.
    pub(crate) fn was_reached(&self) -> bool {
        self.way.is_some()
    }

    /// Whether any task went to another machine than the controller.
    pub(crate) fn is_remote(&self) -> bool {
        self.way.as_ref().is_some_and(|way| !way.is_local())
    }

    /// Fails if a unit that the run wants started is down, or does not stay up.
    pub(crate) async fn check_health(&self, shared: &Shared) -> Result<(), Stop> {
        let Some(way) = &self.way else { return Ok(()) };
        let own = self.ran.iter().filter(|(_, is_local)| *is_local == way.is_local());
        let entries = own.map(|(task, _)| Entry { task: Some(task.clone()), ..Entry::default() }).collect();
        let mut offered = Offer::new();
        let ran = Some(offer(&Baseline { entries, ..Baseline::default() }, &mut offered)?);
        way.call(shared, request::Kind::Checkup(Checkup { ran }), &offered).await.map(drop)
    }

    pub(crate) async fn pin(self, shared: &Shared, request: Pin) -> Result<Pinned, Stop> {
        let (is_remote, outline) = (self.is_remote(), self.outline());
        let way = self.way.ok_or_else(|| Error::new("no task ran on this host"))?;
        let (mut entries, mut offered) = (Vec::new(), Offer::new());
        for mut note in self.notes {
            if is_remote && note.way.as_ref().is_some_and(Way::is_local) {
                let Entry { key, title, .. } = std::mem::take(&mut note.entry);
                note.uncover("it runs on the controller");
                (note.entry.key, note.entry.title) = (key, title);
            }
            note.entry.title = shared.screen.masker_for_keeping().text(&note.entry.title);
            for handler in &mut note.entry.handlers {
                handler.title = shared.screen.masker_for_keeping().text(&handler.title);
            }
            note.entry.secrets = secrets_of(&note, &shared.screen);
            entries.push(note.entry);
            offered.extend(note.offer);
        }
        let draft = Some(offer(&Baseline { entries, kubelet: None, outline }, &mut offered)?);
        let request = request::Kind::Pin(Pin { draft, holder: Some(super::RUN.clone()), ..request });
        match way.call(shared, request, &offered).await? {
            Answer::Other(ref reply) if let reply::Kind::Pinned(pinned) = &**reply => Ok(pinned.clone()),
            _ => Err(Answer::unasked().into()),
        }
    }
}

/// Only those that the host gets anyway. What was rendered or decrypted is in memory.
fn secrets_of(note: &Note, screen: &Screen) -> Vec<String> {
    let entry = note.entry.encode_to_vec();
    let contents = note.offer.values().filter_map(|content| match content {
        Content::Memory(bytes) => Some(&bytes[..]),
        Content::File(_) => None,
    });
    let heads = contents.chain([&entry[..]]).map(|bytes| &bytes[..bytes.len().min(SEARCHED_FOR_SECRETS)]);
    Vec::from_iter(BTreeSet::from_iter(heads.flat_map(|bytes| screen.secrets_in(bytes))))
}

/// `result` is that of a job which rendered the handler and sent nothing.
pub(crate) fn handler(title: String, order: usize, result: TaskResult, is_remote: bool) -> Rendered {
    let bar = |note: &Note| match &note.entry {
        entry if !entry.depends_on.is_empty() => Some(format!("depends on {}", entry.depends_on)),
        Entry { task: None, .. } => None,
        entry if entry.class() == Class::Uncovered => Some(format!("is not for the agent ({})", entry.reason)),
        _ => (is_remote && note.way.as_ref().is_some_and(Way::is_local)).then(|| "runs on the controller".into()),
    };
    let barred = match result.status {
        Status::Failed | Status::Unreachable => Some("needs the controller".into()),
        _ => result.notes.iter().find_map(bar),
    };
    let at_once = result.notes.iter().map(|note| note.entry.at_once).max().unwrap_or(0);
    let handler = Handler { title, order: order as u32, entries: Vec::new(), barred, at_once };
    let mut rendered =
        Rendered { handler, offer: Offer::new(), notify: result.notify.iter().map(ToString::to_string).collect() };
    if rendered.handler.barred.is_none() {
        for note in result.notes.into_iter().filter(|note| note.entry.task.is_some()) {
            rendered.handler.entries.push(note.entry);
            rendered.offer.extend(note.offer);
        }
    }
    rendered
}
