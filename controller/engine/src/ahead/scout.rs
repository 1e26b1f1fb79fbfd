//! Guesses a host's coming requests: it prepares its tasks on a copy of its cursor, as if none changed anything.

use std::sync::Arc;

use hostwright_lang::{Error, Map, Value};
use hostwright_playbook::vars::{HostVars, Update};
use hostwright_playbook::{Handlers, Keyword, Task};
use hostwright_proto::{self as proto, Become};
use hostwright_transport::{Link, Offer, Target};

use super::{Question, is_halted, without_effects};
use crate::action::Forecast;
use crate::connection::Connection;
use crate::context::Context;
use crate::iteration::LoopItems;
use crate::job::Job;
use crate::request::Request;
use crate::result::{Directive, Status};
use crate::step::{self, Prepared};

/// These wait, or involve other hosts.
const STOPS: [Keyword; 6] =
    [Keyword::Async, Keyword::DelegateTo, Keyword::Retries, Keyword::RunOnce, Keyword::Throttle, Keyword::Until];
/// Tasks that send nothing cost rendering all the same.
const STEPS_FOR_A_LOOK: usize = 4;

struct Scout<'a> {
    target: &'a Target,
    link: &'a Link,
    /// Becoming anyone else could fail, and count as a wrong password.
    identity: Option<Become>,
    /// The most requests that it may guess.
    reach: usize,
    steps: usize,
    guessed: Vec<(Question, Offer)>,
}

fn is_plain(task: &Task) -> bool {
    let controls = |name| task.repeat.as_ref().is_some_and(|repeat| repeat.control.contains_key(name));
    !STOPS.iter().any(|keyword| task.context.values(*keyword).next().is_some())
        && !task.reads_own_result
        && !controls("pause")
        && !controls("break_when")
}

fn may_be_look(run: &proto::Run) -> bool {
    run.task.as_ref().is_some_and(|task| hostwright_modules::may_be_look(task, run.preview))
}

/// Whether a real request is one that a look could answer, and that looks can follow.
pub(crate) fn may_start(context: &Context, link: &Link, run: &proto::Run) -> bool {
    context.job.route.is_some()
        && run.earlier.is_empty()
        && link.foreign_vocabulary().is_none()
        && may_be_look(run)
        && is_plain(context.task())
}

/// The requests that are likely to follow that of `context`.
pub(crate) fn guess(
    context: &Context,
    (target, link): (&Target, &Link),
    identity: Option<Become>,
    reach: usize,
) -> Vec<(Question, Offer)> {
    let Some(mut cursor) = context.job.route.as_ref().and_then(|cursor| cursor.without_handlers()) else {
        return Vec::new();
    };
    let mut scout = Scout { target, link, identity, reach, steps: 0, guessed: Vec::new() };
    let (mut job, mut learnt) = (context.job.clone(), context.learnt.clone());
    without_effects(|| {
        let mut first_item = context.item + 1;
        while scout.task(&job, first_item, &mut learnt).is_some() {
            cursor.pass();
            let Some(task) = cursor.advance(&Handlers::default()).filter(|task| is_plain(task)) else { break };
            (job.task, first_item) = (task, 0);
        }
    });
    scout.guessed
}

/// Each method gives `None` where the way ahead is unknown.
impl Scout<'_> {
    fn task(&mut self, job: &Job, first_item: usize, learnt: &mut HostVars) -> Option<()> {
        let items = match &job.task.repeat {
            Some(repeat) => Some(LoopItems::new(&Context::new(job, learnt, Map::new()).ok()?, repeat).ok()?),
            None => None,
        };
        for item in first_item..items.as_ref().map_or(1, LoopItems::len) {
            if item > 0 {
                withhold_result(job, learnt);
            }
            self.steps += 1;
            if self.steps > self.reach * STEPS_FOR_A_LOOK || self.guessed.len() >= self.reach || is_halted() {
                return None;
            }
            let loop_vars = items.as_ref().map(|items| items.vars(item)).unwrap_or_default();
            let directives = self.step(Context::new(job, learnt, loop_vars).ok()?)?;
            for directive in directives {
                let Directive::Learn(None, update) = directive else { return None };
                learnt.apply(&update, &job.world.project);
            }
        }
        withhold_result(job, learnt);
        Some(())
    }

    /// The directives that the step is sure to give.
    fn step(&mut self, mut context: Context) -> Option<Vec<Directive>> {
        let Prepared::Ready(step) = step::prepare(&mut context).ok()? else { return Some(Vec::new()) };
        match step.foresee(&context)? {
            Forecast::Request(request) => self.note(&context, *request).map(|()| Vec::new()),
            Forecast::Result(result) if result.status == Status::Ok => Some(result.directives),
            Forecast::Result(_) => None,
        }
    }

    fn note(&mut self, context: &Context, Request { task, offer }: Request) -> Option<()> {
        let (connection, mut run) = (Connection::of(context).ok()?, context.request(task).ok()?);
        let identity = connection.identity(self.link).ok()?;
        let is_same_way =
            connection.target().ok()? == *self.target && (identity.is_none() || identity == self.identity);
        if !may_be_look(&run) || !is_same_way || is_halted() {
            return None;
        }
        context.announce(&connection, self.link, &mut run);
        self.guessed.push((Question { run, identity }, offer));
        Some(())
    }
}

/// Whatever reads a result that is still to come fails, even with `default`.
fn withhold_result(job: &Job, learnt: &mut HostVars) {
    if job.task.register.is_some() {
        let unknown =
            job.task.registered_names().into_iter().map(|name| (name, Value::Undefined(Error::new("not known yet"))));
        learnt.apply(&Update::Set(Arc::new(unknown.collect())), &job.world.project);
    }
}
