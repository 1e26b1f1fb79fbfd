//! Holds a real run to a plan: a step may make the effects that one saved step shows, and each saved step counts once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use futures_util::future::BoxFuture;
use hostwright_engine::{Context, Gate, Passing, Stop, holder, operator};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Map};
use hostwright_playbook::{Keyword, Origin, Task};
use hostwright_proto as proto;
use hostwright_proto::claim::Kind as Claim;
use hostwright_proto::effect::Kind;

use super::file::{Hosts, Plan};
use super::key::{Key, Seal};
use super::machines::Machines;
use super::review::applied_already;
use super::step::{Inputs, Outlook, SealedEffect, Step, Verb};
use super::watched;
use crate::report::Effect;

/// A file's times come from a clock that lags by up to this.
const CLOCK_TICK_MS: i64 = 10;

pub(crate) struct Permits {
    plan: Arc<Plan>,
    key: Arc<Key>,
    /// Each host's place among the plan's.
    places: HashMap<String, usize>,
    /// The hosts that had moved before the run began.
    refused: BTreeMap<Name, Error>,
    machines: Machines,
    /// Another controller has come first.
    overtaken: OnceLock<Error>,
    hosts: Mutex<HashMap<Name, Progress>>,
    /// By each machine's key, since it may have several names.
    wakes: Mutex<HashMap<Vec<u8>, Wake>>,
}

#[derive(Default)]
struct Progress {
    inputs: Inputs,
    /// That of the current step, once it has needed one.
    permit: Option<Permit>,
    used: HashSet<usize>,
    stop: Option<Error>,
}

#[derive(Clone, Copy)]
enum Permit {
    /// The effects of the saved step at this place.
    Shown(usize),
    /// The plan has said that it does not know.
    Anything,
}

/// What the run has changed on a machine so far. Only that explains a state which the plan did not see.
#[derive(Default)]
struct Wake {
    paths: HashSet<PathBuf>,
    /// When the run came there, by the machine's clock.
    since: i64,
    /// Such as a command or a package, which may have touched anything.
    has_more: bool,
}

impl Permits {
    pub(super) fn new(plan: Arc<Plan>, key: Arc<Key>, refused: BTreeMap<Name, Error>) -> Self {
        let groups = plan.body.hosts.iter().enumerate();
        let places =
            groups.flat_map(|(place, hosts)| hosts.names.iter().map(move |name| (name.clone(), place))).collect();
        let machines = Machines::new(&plan.body.id, Some(format!("{}, run {}", operator(), holder().run)));
        let (overtaken, hosts, wakes) = Default::default();
        Self { plan, key, places, refused, machines, overtaken, hosts, wakes }
    }

    pub(crate) fn refused_hosts(&self) -> Vec<&str> {
        self.refused.keys().map(|host| &**host).collect()
    }

    fn hosts(&self) -> MutexGuard<'_, HashMap<Name, Progress>> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn planned(&self, host: &str) -> Option<&Hosts> {
        self.plan.body.hosts.get(*self.places.get(host)?)
    }

    /// Those that the plan has shown.
    fn steps(&self, host: &str) -> &[Step] {
        self.planned(host)
            .map_or(&[], |hosts| if self.plan.body.is_rehearsed { &hosts.rehearsed } else { &hosts.previewed })
    }

    /// The current step's permit, or why it has none.
    fn permit(&self, context: &Context) -> Result<Permit, &'static str> {
        if self.refused.contains_key(context.target()) {
            return Err("that host has moved since the plan was made");
        }
        let identity = context.task().identity();
        let (task, steps) = (self.key.seal(&identity), self.steps(context.host()));
        let mut hosts = self.hosts();
        let progress = hosts.entry(context.host().clone()).or_default();
        if let Some(permit) = progress.permit {
            return Ok(permit);
        }
        let arguments = self.key.seal(&progress.inputs.arguments);
        let contents = Vec::from_iter(progress.inputs.contents.iter().map(|digest| self.key.seal(digest)));
        let unused =
            steps.iter().enumerate().filter(|(place, step)| step.task == task && !progress.used.contains(place));
        let unused = Vec::from_iter(unused.filter(|(_, step)| step.outlook == Outlook::Foreseen));
        let is_alike = |step: &Step| {
            step.arguments.as_ref() == Some(&arguments) && contents.iter().all(|one| step.contents.contains(one))
        };
        let alike = unused.iter().find(|(_, step)| is_alike(step)).map(|(place, _)| (*place, Permit::Shown(*place)));
        let varying = unused.iter().find(|(_, step)| step.arguments.is_none());
        let permit = match alike.or(varying.map(|(place, _)| (*place, Permit::Shown(*place)))) {
            Some((place, permit)) => {
                progress.used.insert(place);
                permit
            }
            None if self.is_open(steps, &identity) => Permit::Anything,
            None if unused.is_empty() => return Err("the plan does not show that"),
            None => return Err("the plan shows it with other arguments or content"),
        };
        Ok(*progress.permit.insert(permit))
    }

    /// Whether the task is unknown, or an include that leads to it.
    fn is_open(&self, steps: &[Step], identity: &str) -> bool {
        let own = self.key.seal(identity);
        let includes: Vec<Seal> =
            identity.match_indices('\n').map(|(end, _)| self.key.seal(&identity[..end])).collect();
        let covers = |step: &Step| {
            step.task == own || (step.outlook == Outlook::UnknownInclude && includes.contains(&step.task))
        };
        steps.iter().any(|step| step.is_open() && covers(step))
    }

    fn judge(&self, step: &Step, effect: &proto::Effect, wake: &Wake) -> Result<(), &'static str> {
        let wanted = SealedEffect::of(effect, &self.key);
        let planned = || step.effects.iter().map(|effect| &effect.sealed);
        // A very long list ends in one, which stands for the rest.
        if planned().any(|known| known.action == Verb::Opaque) {
            return Ok(());
        }
        let allows = |action| action == wanted.action || (action == Verb::Restart && wanted.action == Verb::Write);
        let on_its_thing =
            Vec::from_iter(planned().filter(|known| known.thing == wanted.thing && allows(known.action)));
        let varies = step.arguments.is_none();
        if on_its_thing.is_empty() {
            // A name may hold the time, or be a temporary file's. What was there before the run must have been shown.
            let costs_nothing = effect.kind() == Kind::Create || wake.has_made(effect);
            return if varies && costs_nothing { Ok(()) } else { Err("the plan does not show that") };
        }
        let as_seen = Vec::from_iter(on_its_thing.into_iter().filter(|known| known.seen == wanted.seen));
        let has_same_end = |known: &&SealedEffect| {
            (varies && path_of(effect).is_some())
                || known.action != wanted.action
                || wanted.after.iter().all(|(name, value)| known.after.get(name).is_none_or(|known| known == value))
        };
        if as_seen.iter().any(has_same_end) {
            Ok(())
        } else if !as_seen.is_empty() {
            Err("the plan shows other values")
        } else if self.plan.body.is_rehearsed || wake.explains(effect) {
            Ok(())
        } else {
            Err("it is no longer as the plan saw it")
        }
    }

    fn stop(&self, context: &Context, effect: Option<&proto::Effect>, why: &str) -> String {
        let hides_values = matches!(context.flag(Keyword::Diff), Ok(Some(false)));
        let what = match effect.filter(|_| !context.no_log()) {
            Some(effect) if hides_values => format!("change {}", Effect::from(effect).subject()),
            Some(effect) => Effect::from(effect).words(),
            None => "make a change".into(),
        };
        let place = if context.is_delegated() { format!(" on {}", context.target()) } else { String::new() };
        let text = format!("the task would {what}{place}, and {why}");
        let error = Error::new(text.clone()).hint("the host stops here; make a new plan");
        self.hosts().entry(context.host().clone()).or_default().stop.get_or_insert(error);
        text
    }

    fn with_wake<T>(&self, context: &Context, work: impl FnOnce(&mut Wake) -> T) -> T {
        let answer = self.machines.get(context.target()).map(|machine| machine.answer).unwrap_or_default();
        let mut wakes = self.wakes.lock().unwrap_or_else(PoisonError::into_inner);
        work(wakes.entry(answer.key).or_insert_with(|| Wake { since: answer.now, ..Wake::default() }))
    }
}

impl Gate for Permits {
    fn step_began(&self, context: &Context, arguments: &Map) {
        let inputs = Inputs::of(context, arguments);
        let mut hosts = self.hosts();
        let progress = hosts.entry(context.host().clone()).or_default();
        (progress.inputs, progress.permit) = (inputs, None);
    }

    fn before_request<'a>(&'a self, request: Passing<'a>) -> BoxFuture<'a, Result<(), Stop>> {
        let context = request.context;
        self.hosts().entry(context.host().clone()).or_default().inputs.add(request);
        Box::pin(async move {
            // A refused host is left whole, without even the note that the plan was applied.
            if self.refused.contains_key(context.target()) {
                return Ok(());
            }
            let applied = self.machines.meet(request).await?.answer.applied;
            // Under another of its names, the machine may have this very run's note.
            if let Some(when) = applied.filter(|when| !when.ends_with(&holder().run)) {
                return Err(self
                    .overtaken
                    .get_or_init(|| applied_already(&self.plan, context.target(), &when))
                    .clone()
                    .into());
            }
            if !request.is_preview && !request.asks_first {
                self.with_wake(context, |wake| wake.has_more = true);
            }
            Ok(())
        })
    }

    fn wants_seen(&self) -> bool {
        false
    }

    fn asks_first(&self) -> bool {
        true
    }

    fn shows_step(&self, context: &Context) -> bool {
        self.permit(context).is_ok()
    }

    fn approve(&self, request: Passing, effects: &[proto::Effect]) -> Result<(), String> {
        let context = request.context;
        let permit = self.permit(context).map_err(|why| self.stop(context, effects.first(), why))?;
        let refusal = self.with_wake(context, |wake| {
            if let (Permit::Shown(place), true) = (permit, request.is_the_task) {
                let step = &self.steps(context.host())[place];
                for effect in effects {
                    self.judge(step, effect, wake).map_err(|why| (effect, why))?;
                }
            }
            effects.iter().for_each(|effect| wake.add(effect));
            Ok(())
        });
        refusal.map_err(|(effect, why)| self.stop(context, Some(effect), why))
    }

    fn refuse_step(&self, context: &Context, effects: &[proto::Effect]) {
        let why = self.permit(context).err().unwrap_or_default();
        self.stop(context, effects.first(), why);
    }

    fn stop_of(&self, host: &Name, task: &Task) -> Option<Error> {
        // Other hosts' templates may read its facts.
        let moved = self.refused.get(host).filter(|_| task.origin != Origin::Gathering);
        self.overtaken.get().or(moved).cloned().or_else(|| self.hosts().get(host)?.stop.clone())
    }
}

impl Wake {
    fn add(&mut self, effect: &proto::Effect) {
        let Some(path) = path_of(effect) else {
            self.has_more = true;
            return;
        };
        self.paths.insert(path.to_owned());
    }

    fn has_made(&self, effect: &proto::Effect) -> bool {
        effect.born.is_some_and(|born| born >= self.since - CLOCK_TICK_MS)
    }

    fn explains(&self, effect: &proto::Effect) -> bool {
        match (path_of(effect), effect.claim.as_ref().and_then(|claim| claim.kind.as_ref())) {
            _ if self.has_more => true,
            (Some(path), _) => self.paths.iter().any(|touched| touched.starts_with(path) || path.starts_with(touched)),
            // Such as an object of a cluster, which another host's task may have changed.
            (None, Some(Claim::Resource(_))) => true,
            (None, _) => !self.paths.is_empty(),
        }
    }
}

fn path_of(effect: &proto::Effect) -> Option<&Path> {
    watched::path_of(effect).map(Path::new)
}
