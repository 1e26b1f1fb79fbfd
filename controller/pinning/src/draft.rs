//! One host's baseline while the run is making it, and the request that pins it.

use std::collections::BTreeSet;
use std::sync::Arc;

use hostwright_engine::{Shared, Stop, check_vocabulary, history, holder, offer_bytes};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_playbook::{Origin, Play, Task};
use hostwright_proto::module_spec::Flow;
use hostwright_proto::{self as proto, Baseline, Checkup, Entry, Handler, Outline, Pin, Pinned, reply, request};
use hostwright_transport::{Answer, Call, Offer};
use indexmap::IndexMap;
use prost::Message;

use crate::note::{Note, Route};

pub(crate) type Drafts = IndexMap<Name, Draft>;

#[derive(Default)]
pub(crate) struct Draft {
    notes: Vec<Note>,
    /// How many of the notes have their handlers.
    resolved: usize,
    route: Option<Route>,
    /// The tasks and handlers that really ran, in their order, each with whether that was on the controller.
    ran: Vec<(proto::Task, bool)>,
    /// All tasks of the host's plays and includes, whether or not they ran.
    written: Vec<Arc<[Arc<Task>]>>,
    includes: Vec<Arc<Task>>,
    /// The keys of the tasks that ran, with all their items.
    reached: BTreeSet<String>,
    /// Set for a partial pin.
    playbooks: Vec<String>,
    has_notes: bool,
}

/// A handler as one host would run it.
#[derive(Clone)]
pub(crate) struct PreparedHandler {
    pub(crate) handler: Handler,
    pub(crate) offer: Offer,
    /// The handlers that it notifies in turn.
    pub(crate) notify: Vec<String>,
}

impl Route {
    /// Has root serve a request. A failed outcome is an error.
    async fn call(&self, shared: &Shared, request: request::Kind, offered: &Offer) -> Result<Answer, Stop> {
        let link = shared.connections.link(&self.target).await?;
        check_vocabulary(&link, &request)?;
        match link.call(Call { offered, ..Call::new(request, self.root.clone()?) }).await? {
            Answer::Outcome(outcome) if outcome.failed => Err(Error::new(outcome.msg()).into()),
            answer => Ok(answer),
        }
    }
}

impl Draft {
    pub(crate) fn record(&mut self, task: &Task, title: &str, notes: Vec<Note>) {
        self.has_notes |= !notes.is_empty();
        if notes.iter().all(|note| note.entry.task.is_some()) {
            self.reached.insert(task.identity());
        }
        for mut note in notes {
            if let (Some(task), Some(route)) = (note.ran.take(), &note.route) {
                self.ran.push((task, route.is_local()));
            }
            let is_better = |route: &&Route| !route.is_local() || self.route.as_ref().is_none_or(Route::is_local);
            self.route = note.route.as_ref().filter(is_better).cloned().or(self.route.take());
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

    /// By this the host knows the tasks that are gone.
    fn outline(&self) -> Outline {
        let keys = |tasks: &mut dyn Iterator<Item = &Arc<Task>>| {
            Vec::from_iter(BTreeSet::from_iter(tasks.map(|task| task.identity())))
        };
        let includes = keys(&mut self.includes.iter());
        let mut unreached =
            keys(&mut self.written.iter().flat_map(|tasks| tasks.iter()).filter(|task| task.flow() != Flow::Meta));
        unreached.retain(|key| !self.reached.contains(key) && !includes.contains(key));
        Outline {
            playbooks: self.playbooks.clone(),
            tasks: keys(&mut self.written.iter().flat_map(|tasks| tasks.iter())),
            includes,
            unreached,
        }
    }

    /// How many hosts its plays let work at once, if they set a limit.
    pub(crate) fn at_once(&self) -> Option<u32> {
        self.notes.iter().map(|note| note.entry.at_once).filter(|limit| *limit > 0).min()
    }

    pub(crate) fn has_notes(&self) -> bool {
        self.has_notes
    }

    /// What each task without its handlers yet notifies. [`Self::attach`] takes their handlers in this order.
    pub(crate) fn notifications(&self) -> Vec<Vec<String>> {
        self.notes[self.resolved..].iter().map(|note| note.notify.clone()).collect()
    }

    pub(crate) fn attach(&mut self, handlers: impl IntoIterator<Item = PreparedHandler>) {
        let Some(note) = self.notes.get_mut(self.resolved) else { return };
        self.resolved += 1;
        for PreparedHandler { handler, offer, .. } in handlers {
            note.entry.handlers.push(handler);
            note.offer.extend(offer);
        }
    }

    pub(crate) fn is_enrolled(&self) -> bool {
        self.route.as_ref().is_some_and(|route| route.is_enrolled)
    }

    /// Until a task has gone to the host, nothing is known of its agent.
    pub(crate) fn was_reached(&self) -> bool {
        self.route.is_some()
    }

    /// Whether any task went to another machine than the controller.
    pub(crate) fn is_remote(&self) -> bool {
        self.route.as_ref().is_some_and(|route| !route.is_local())
    }

    /// Fails if a unit that the run wants started is down, or does not stay up.
    pub(crate) async fn check_health(&self, shared: &Shared) -> Result<(), Stop> {
        let Some(route) = &self.route else { return Ok(()) };
        let own = self.ran.iter().filter(|(_, is_local)| *is_local == route.is_local());
        let entries = own.map(|(task, _)| Entry { task: Some(task.clone()), ..Entry::default() }).collect();
        let mut offered = Offer::new();
        let ran = Some(offer_bytes(Baseline { entries, ..Baseline::default() }.encode_to_vec(), &mut offered)?);
        route.call(shared, request::Kind::Checkup(Checkup { ran }), &offered).await.map(drop)
    }

    pub(crate) async fn pin(self, shared: &Shared, mut request: Pin) -> Result<Pinned, Stop> {
        let (is_remote, outline) = (self.is_remote(), Some(self.outline()));
        let route = self.route.ok_or_else(|| Error::new("no task ran on this host"))?;
        if !history::keeps_history(&shared.connections.link(&route.target).await?) {
            (request.operation, request.commit, request.not_behind) = (None, None, None);
        }
        let (mut entries, mut unpinned, mut offered) = (Vec::new(), Vec::new(), Offer::new());
        for mut note in self.notes {
            if is_remote && note.route.as_ref().is_some_and(Route::is_local) {
                let Entry { key, title, .. } = std::mem::take(&mut note.entry);
                note.uncover("it runs on the controller");
                (note.entry.key, note.entry.title) = (key, title);
            } else {
                unpinned.extend(note.unpinned.take());
            }
            note.entry.title = shared.screen.masker_for_keeping().text(&note.entry.title);
            for handler in &mut note.entry.handlers {
                handler.title = shared.screen.masker_for_keeping().text(&handler.title);
            }
            note.entry.secrets = history::secrets_sent(&note.entry, &note.offer, &shared.screen);
            entries.push(note.entry);
            offered.extend(note.offer);
        }
        let draft =
            Some(offer_bytes(Baseline { entries, kubelet: None, outline, unpinned }.encode_to_vec(), &mut offered)?);
        let request = request::Kind::Pin(Pin { draft, holder: Some(holder()), ..request });
        match route.call(shared, request, &offered).await? {
            Answer::Other(ref reply) if let reply::Kind::Pinned(pinned) = &**reply => Ok(pinned.clone()),
            _ => Err(Answer::unasked().into()),
        }
    }
}
