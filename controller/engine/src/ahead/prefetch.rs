//! While a host is busy with one task, it downloads what its later ones need.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hostwright_inventory::Name;
use hostwright_lang::Value;
use hostwright_playbook::Task;
use hostwright_proto::{self as proto, Become, request};
use hostwright_transport::{Answer, Call, Link, Target};
use tokio_util::task::AbortOnDropHandle;

use super::Question;
use super::scout::{may_be_early, tells_secret};
use super::walk::{Onward, Visitor, Way, steers, walk};
use crate::context::Context;
use crate::cursor::Place;
use crate::request::Request;

/// A task that takes this long is at work, so the run is likely to be one that installs things.
const BUSY_AFTER: Duration = Duration::from_millis(200);
/// The most steps that one walk renders.
const REACH: usize = 1000;
/// A task in between may yet add the repository, or refresh the lists.
const ATTEMPTS: u8 = 3;

#[derive(Default)]
pub(crate) struct Prefetches(Mutex<HashMap<Name, Host>>);

#[derive(Default)]
struct Host {
    /// Where the last walk stopped. No task is walked past twice.
    walked_to: Option<Place>,
    sent: Vec<Sent>,
}

struct Sent {
    question: Question,
    target: Target,
    attempts: u8,
    has_failed: Arc<AtomicBool>,
    call: AbortOnDropHandle<()>,
}

struct Seeker<'a> {
    way: Way<'a>,
    steps: usize,
    found: Vec<Question>,
}

/// A preview downloads nothing for later, and a saved plan does only what it shows.
pub(crate) fn may_follow(context: &Context, link: &Link, run: &proto::Run) -> bool {
    let options = context.options();
    context.job.route.is_some()
        && !run.preview
        && !options.check
        && !options.rehearses
        && options.gate.is_none()
        && !context.is_delegated()
        && link.foreign_vocabulary().is_none()
}

/// Waits for an answer, and does `meanwhile` if that is slow to come.
pub(crate) async fn while_busy<T>(answer: impl Future<Output = T>, meanwhile: impl FnOnce()) -> T {
    let mut answer = pin!(answer);
    if let Ok(answer) = tokio::time::timeout(BUSY_AFTER, &mut answer).await {
        return answer;
    }
    meanwhile();
    answer.await
}

impl Prefetches {
    /// The host has been busy with the step of `context` for a while.
    pub(crate) fn start(&self, context: &Context, (target, link): (&Target, &Link), identity: Option<Become>) {
        let Some(route) = &context.job.route else { return };
        let hosts = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut own = hosts().remove(context.host()).unwrap_or_default();
        own.sent.retain(|sent| !sent.call.is_finished() || sent.deserves_retry());
        for sent in own.sent.iter_mut().filter(|sent| sent.deserves_retry() && sent.target == *target) {
            *sent = Sent::new(sent.question.clone(), (target, link), sent.attempts + 1);
        }
        if !own.walked_to.as_ref().is_some_and(|place| route.is_before(place)) {
            let mut seeker = Seeker { way: Way { target, link, identity }, steps: 0, found: Vec::new() };
            own.walked_to = walk(context, &mut seeker).or(own.walked_to);
            own.sent.extend(seeker.found.into_iter().map(|question| Sent::new(question, (target, link), 1)));
        }
        hosts().insert(context.host().clone(), own);
    }
}

impl Sent {
    fn new(question: Question, (target, link): (&Target, &Link), attempts: u8) -> Self {
        let request = request::Kind::Run(proto::Run { look: true, prefetch: true, ..question.run.clone() });
        let (link, identity, has_failed) = (link.clone(), question.identity.clone(), Arc::new(AtomicBool::new(false)));
        let failure = has_failed.clone();
        let call = tokio::spawn(async move {
            let answer = link.call(Call::new(request, identity)).await;
            failure.store(matches!(answer, Ok(Answer::Outcome(outcome)) if outcome.failed), Ordering::Relaxed);
        });
        Self { question, target: target.clone(), attempts, has_failed, call: AbortOnDropHandle::new(call) }
    }

    fn deserves_retry(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed) && self.attempts < ATTEMPTS
    }
}

impl Visitor for Seeker<'_> {
    fn renders(&self, task: &Task) -> Onward<bool> {
        let goes_on = |action| ["flush_handlers", "noop", "reset_connection"].contains(&action);
        if task.meta_action().and_then(Value::as_str).is_some_and(goes_on) {
            return Ok(false);
        }
        // Later conditions may read what any of these returns.
        let may_give_facts = task.module().is_none_or(|module| module.returns_facts());
        Ok(task.spec().prefetches || steers(task) || may_give_facts)
    }

    fn count_step(&mut self) -> Onward {
        self.steps += 1;
        if self.steps > REACH { Err("it is out of reach") } else { Ok(()) }
    }

    fn visit(&mut self, context: &Context, request: Option<Request>) -> Onward {
        let Some(Request { task, offer }) = request else { return Ok(()) };
        if !context.task().spec().prefetches {
            return Err("it steers the run, or returns facts");
        }
        let (Ok(run), Ok(identity)) = (context.request(task), self.way.identity_of(context)) else { return Ok(()) };
        let is_possible = run.task.as_ref().is_some_and(|task| hostwright_modules::may_prefetch(task, run.unread));
        let may_be_sent = may_be_early(context) && !tells_secret(context, &run, &offer);
        if is_possible && may_be_sent && !run.preview && !context.is_left_to_another_host() {
            self.found.push(Question { run: proto::Run { live_output: false, ..run }, identity });
        }
        Ok(())
    }

    fn pass_over(&mut self, task: &Task) -> Onward {
        match task.module() {
            Some(module)
                if task.spec().defines() != proto::module_spec::Defines::Unspecified || !module.returns_facts() =>
            {
                Ok(())
            }
            _ => Err("it may return facts"),
        }
    }
}
