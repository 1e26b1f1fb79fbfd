//! Writes down what a preview or a rehearsal finds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use hostwright_engine::{Context, Event, Gate, Heading, Passing, Reporter, Status, Stop, TaskResult};
use hostwright_inventory::Name;
use hostwright_lang::{Map, Result, Value};
use hostwright_proto::effect::Kind;
use hostwright_screen::Masker;

use super::key::{Key, random_bytes};
use super::machines::Machines;
use super::step::{Drafted, Inputs, Step};
use super::watched::{self, Readings, Watched};
use crate::report::pruning_effect;

const SURE_LENGTH: usize = 4;

pub(crate) struct Draft {
    /// A rehearsal has none, since its copies have nothing to say about a plan.
    pub(super) machines: Option<Machines>,
    pub(super) readings: Readings,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: HashMap<Name, Inputs>,
    hosts: BTreeMap<Name, Vec<Drafted>>,
    /// Each with the cause.
    unreachable: BTreeMap<Name, String>,
    /// Each with the task, where nothing has rescued it.
    failed: BTreeMap<Name, String>,
    /// By machine. A rehearsal finds them, and its preview reads them.
    watched: HashMap<Name, BTreeSet<Watched>>,
    /// The arguments of tasks with `no_log`.
    hidden_arguments: Vec<String>,
}

impl Draft {
    /// For a new plan.
    pub(crate) fn of_preview() -> Result<Self> {
        Ok(Self::of_plan(&hex::encode(random_bytes::<16>()?)))
    }

    pub(crate) fn of_rehearsal() -> Self {
        Self { machines: None, readings: Readings::default(), state: Mutex::default() }
    }

    pub(super) fn of_plan(plan_id: &str) -> Self {
        Self { machines: Some(Machines::new(plan_id, None)), readings: Readings::default(), state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has this preview read the paths that a rehearsal has changed.
    pub(crate) fn watch_paths_of(&self, rehearsal: &Self) {
        self.state().watched = std::mem::take(&mut rehearsal.state().watched);
    }

    /// Whether a task with `no_log` was given this text.
    pub(crate) fn has_hidden(&self, text: &str) -> bool {
        let stands_alone = |arguments: &str, at: usize| {
            let (before, after) = (&arguments[..at], &arguments[at + text.len()..]);
            !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
        };
        // A short text is part of many words by chance.
        let has = |arguments: &String| {
            arguments.match_indices(text).any(|(at, _)| text.len() >= SURE_LENGTH || stands_alone(arguments, at))
        };
        self.state().hidden_arguments.iter().any(has)
    }

    pub(crate) fn failures(&self) -> BTreeMap<Name, String> {
        self.state().failed.clone()
    }

    pub(super) fn unreachable(&self) -> BTreeMap<Name, String> {
        self.state().unreachable.clone()
    }

    /// Takes the steps of each host that has begun a task.
    pub(super) fn seal(&self, key: &Key, masker: Masker) -> BTreeMap<Name, Vec<Step>> {
        let hosts = std::mem::take(&mut self.state().hosts).into_iter();
        hosts.map(|(host, steps)| (host, steps.into_iter().map(|step| step.seal(key, masker)).collect())).collect()
    }

    fn end_step(&self, heading: &Heading, host: &Name, result: &TaskResult) {
        let inputs = self.state().current.remove(host).unwrap_or_default();
        let step = Drafted::of(heading, inputs, result, self.machines.is_some());
        let mut state = self.state();
        state.hosts.entry(host.clone()).or_default().extend(step);
        if self.machines.is_none() {
            let machine = result.delegate.as_ref().unwrap_or(host).clone();
            state.watched.entry(machine).or_default().extend(watched::paths_of(result));
        }
        if result.status == Status::Unreachable && !result.ignored {
            state.unreachable.insert(host.clone(), result.values.get("msg").map(Value::to_string).unwrap_or_default());
        }
    }
}

impl Gate for Draft {
    fn step_began(&self, context: &Context, arguments: &Map) {
        let inputs = Inputs::of(context, arguments);
        let hidden = context.no_log().then(|| texts_in(&arguments.clone().into()).join("\0"));
        let mut state = self.state();
        state.current.insert(context.host().clone(), inputs);
        if let Some(hidden) = hidden.filter(|hidden| state.hidden_arguments.last() != Some(hidden)) {
            state.hidden_arguments.push(hidden);
        }
    }

    fn before_request<'a>(&'a self, request: Passing<'a>) -> BoxFuture<'a, std::result::Result<(), Stop>> {
        self.state().current.entry(request.context.host().clone()).or_default().add(request);
        Box::pin(async move {
            let Some(machines) = &self.machines else { return Ok(()) };
            machines.meet(request).await?;
            let name = request.context.target();
            if request.is_local || !self.state().watched.contains_key(name) {
                return Ok(());
            }
            self.readings.read(request, || self.state().watched.get(name).cloned().unwrap_or_default()).await
        })
    }

    fn wants_seen(&self) -> bool {
        self.machines.is_some()
    }
}

impl Reporter for Draft {
    fn report(&self, event: &Event) {
        match *event {
            Event::Item { heading, host, result, .. } => self.end_step(heading, host, result),
            Event::Finished { heading, host, result } if heading.is_whole_loop(result) => {
                // The items are written down already. What is left to say is that there may be others.
                if result.effects.iter().any(|effect| effect.kind() == Kind::Unknown) {
                    self.end_step(heading, host, result);
                }
                self.state().hosts.entry(host.clone()).or_default();
            }
            Event::Finished { heading, host, result } => self.end_step(heading, host, result),
            Event::Counted { host, counters } if counters.failed > 0 => {
                let mut state = self.state();
                let task = state.hosts.get(host).and_then(|steps| steps.last()).map(|step| step.title.clone());
                state.failed.entry(host.clone()).or_insert(task.unwrap_or_default());
            }
            Event::Pin { pruned, .. } => {
                for (host, things) in pruned {
                    let step = Drafted::pruning(things.iter().map(|thing| pruning_effect(thing)).collect());
                    self.state().hosts.entry(host.clone()).or_default().push(step);
                }
            }
            _ => {}
        }
    }
}

/// Every scalar, at any depth.
pub(crate) fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::List(items) => items.iter().flat_map(texts_in).collect(),
        Value::Map(map) => map.iter().flat_map(|(_, member)| texts_in(member)).collect(),
        scalar => vec![scalar.to_string()],
    }
}
