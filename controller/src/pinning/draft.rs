//! One host's baseline while the run is making it, and the request that pins it.

use std::collections::BTreeSet;

use hostwright_lang::Error;
use hostwright_proto::{Baseline, Class, Entry, Handler, Pin, Pinned, reply, request};
use prost::Message;

use super::note::{Note, Way};
use crate::engine::{Shared, Status, Stop, TaskResult};
use crate::playbook::{Origin, Task};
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
}

impl Draft {
    pub(crate) fn record(&mut self, task: &Task, title: &str, notes: Vec<Note>) {
        for mut note in notes {
            let is_better = |way: &&Way| !way.is_local() || self.way.as_ref().is_none_or(Way::is_local);
            self.way = note.way.as_ref().filter(is_better).cloned().or(self.way.take());
            if task.origin == Origin::Written {
                (note.entry.key, note.entry.title) = (task.identity(), title.into());
                self.notes.push(note);
            }
        }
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

    pub(crate) async fn pin(self, shared: &Shared, request: Pin) -> Result<Pinned, Stop> {
        let is_remote = self.is_remote();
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
        let draft = Content::Memory(Baseline { entries, kubelet: None }.encode_to_vec().into());
        let blob = draft.blob().map_err(|error| Error::new(error.to_string()))?;
        offered.insert(blob.sha256.clone(), draft);

        let request = request::Kind::Pin(Pin { draft: Some(blob), holder: Some(super::RUN.clone()), ..request });
        let link = shared.connections.link(&way.target).await?;
        let call = Call { request, identity: way.root?, offered: &offered, on_output: &drop };
        match link.call(call).await? {
            Answer::Outcome(outcome) if outcome.failed => Err(Error::new(outcome.msg()).into()),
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
        Entry { task: None, keeps_earlier, .. } => keeps_earlier.then(|| "depends on a registered result".into()),
        entry if entry.class() == Class::Uncovered => Some(format!("is not for the agent ({})", entry.reason)),
        _ => (is_remote && note.way.as_ref().is_some_and(Way::is_local)).then(|| "runs on the controller".into()),
    };
    let barred = match result.status {
        Status::Failed | Status::Unreachable => Some("needs the controller".into()),
        _ => result.notes.iter().find_map(bar),
    };
    let handler = Handler { title, order: order as u32, entries: Vec::new(), barred };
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
