//! Guesses a host's coming requests: it renders its tasks on a copy of its cursor, as if none changed anything.

use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::FutureExt;
use hostwright_lang::{Error, Map, Result, Value};
use hostwright_proto::{self as proto, Become};

use super::Question;
use crate::engine::job::Plan;
use crate::engine::{Connection, Effect, Handlers, Job, Status, Step};
use crate::playbook::{Keyword, Task};
use crate::transport::{Link, Offer, Target};
use crate::vars::{HostVars, Update};

/// These wait, or involve other hosts.
const STOPS: [Keyword; 6] =
    [Keyword::Async, Keyword::DelegateTo, Keyword::Retries, Keyword::RunOnce, Keyword::Throttle, Keyword::Until];
/// Tasks that send nothing cost rendering all the same.
const STEPS_FOR_A_LOOK: usize = 4;

thread_local! {
    /// While this thread scouts: whether it may go on. A scout never waits, so nothing else runs here meanwhile.
    static SCOUTING: Cell<Option<bool>> = const { Cell::new(None) };
}

pub(crate) fn is_scouting() -> bool {
    SCOUTING.get().is_some()
}

pub(super) fn halt() {
    SCOUTING.set(Some(false));
}

pub(crate) struct Scout {
    target: Target,
    link: Link,
    /// Becoming anyone else could fail, and count as a wrong password.
    identity: Option<Become>,
    guessed: Mutex<Vec<(Question, Offer)>>,
}

fn is_plain(task: &Task) -> bool {
    let controls = |name| task.repeat.as_ref().is_some_and(|repeat| repeat.control.contains_key(name));
    !STOPS.iter().any(|keyword| task.context.values(*keyword).next().is_some())
        && !controls("pause")
        && !controls("break_when")
}

fn may_be_look(run: &proto::Run) -> bool {
    run.task.as_ref().is_some_and(|task| hostwright_modules::may_be_look(task, run.preview))
}

/// Whether a real request is one that a look could answer, and that looks can follow.
pub(super) fn may_start(step: &Step, link: &Link, run: &proto::Run) -> bool {
    step.job.route.is_some() && link.foreign_vocabulary().is_none() && may_be_look(run) && is_plain(&step.job.task)
}

impl Scout {
    pub(super) fn guess(
        step: &Step,
        (target, link): (&Target, &Link),
        identity: Option<Become>,
        reach: usize,
    ) -> Vec<(Question, Offer)> {
        let Some(mut cursor) = step.job.route.as_ref().and_then(|cursor| cursor.without_handlers()) else {
            return Vec::new();
        };
        let scout = Arc::new(Self { target: target.clone(), link: link.clone(), identity, guessed: Mutex::default() });
        let mut job = Job { only_renders: true, scout: Some(scout.clone()), route: None, ..step.job.clone() };
        let (mut learnt, mut steps) = (step.learnt.clone(), 0);
        let mut may_go_on = || {
            steps += 1;
            steps <= reach * STEPS_FOR_A_LOOK && scout.guessed().len() < reach && SCOUTING.get() == Some(true)
        };
        SCOUTING.set(Some(true));
        let mut first_item = step.item + 1;
        while walk(&job, first_item, &mut learnt, &mut may_go_on).is_some() {
            cursor.pass();
            let Some(task) = cursor.advance(&Handlers::default()).filter(|task| is_plain(task)) else { break };
            (job.task, first_item) = (task, 0);
        }
        SCOUTING.set(None);
        std::mem::take(&mut scout.guessed())
    }

    fn guessed(&self) -> std::sync::MutexGuard<'_, Vec<(Question, Offer)>> {
        self.guessed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the place of sending. An error ends the scouting.
    pub(crate) fn note(&self, step: &Step, connection: &Connection, mut run: proto::Run, offer: &Offer) -> Result<()> {
        let identity = connection.identity(&self.link)?;
        let is_same_way = connection.target()? == self.target && (identity.is_none() || identity == self.identity);
        if !may_be_look(&run) || !is_same_way || SCOUTING.get() != Some(true) {
            return Err(Error::new("this cannot be looked at ahead"));
        }
        if self.link.enrolled_as().is_some() {
            crate::pinning::announce(step, &mut run);
        }
        self.guessed().push((Question { run, identity }, offer.clone()));
        Ok(())
    }
}

/// One task, from an item on. `None` where the way ahead is unknown.
fn walk(job: &Job, first_item: usize, learnt: &mut HostVars, may_go_on: &mut dyn FnMut() -> bool) -> Option<()> {
    let project = &job.world.project;
    let plan = match &job.task.repeat {
        Some(repeat) => Some(Plan::new(&Step::new(job, learnt, Map::new()).ok()?, repeat).ok()?),
        None => None,
    };
    // Whatever reads a result that is still to come fails, even with `default`.
    let lack_result = |learnt: &mut HostVars| {
        let lacking = job.task.register.iter().map(|name| (&**name, Value::Undefined(Error::new("not known yet"))));
        job.task.register.is_some().then(|| learnt.apply(&Update::Set(Arc::new(lacking.collect())), project));
    };
    for item in first_item..plan.as_ref().map_or(1, Plan::len) {
        (item > 0).then(|| lack_result(learnt));
        may_go_on().then_some(())?;
        let result =
            job.once(learnt, item, plan.as_ref().map(|plan| plan.vars(item)).unwrap_or_default()).now_or_never()?;
        matches!(result.status, Status::Ok | Status::Skipped).then_some(())?;
        for effect in &result.effects {
            let Effect::Learn(None, update) = effect else { return None };
            learnt.apply(update, project);
        }
    }
    lack_result(learnt);
    Some(())
}
