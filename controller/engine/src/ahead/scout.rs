//! Guesses which of a host's coming requests can be asked as looks.

use hostwright_playbook::{Keyword, Task};
use hostwright_proto::{self as proto, Become};
use hostwright_transport::{Content, Link, Offer, Target};
use prost::Message;

use super::walk::{Onward, Visitor, Way, walk};
use super::{Guess, Question};
use crate::connection::Connection;
use crate::context::Context;
use crate::request::Request;

/// Tasks that send nothing cost rendering all the same.
const STEPS_FOR_A_LOOK: usize = 8;

struct Scout<'a> {
    way: Way<'a>,
    /// The most requests that it may guess.
    reach: usize,
    steps: usize,
    /// A task has been passed over since the last guess.
    is_in_gap: bool,
    guessed: usize,
    send: &'a mut dyn FnMut(Guess),
}

fn may_be_look(run: &proto::Run) -> bool {
    run.task.as_ref().is_some_and(|task| hostwright_modules::may_be_look(task, run.preview))
}

/// Whether a step's request may be asked before its turn.
pub(super) fn may_be_early(context: &Context) -> bool {
    let task = context.task();
    !task.context.has(Keyword::Async)
        && matches!(context.number(Keyword::Throttle), Ok(None | Some(0)))
        && !context.is_delegated()
        && !task.reads_own_result
        && !task.repeat.as_ref().is_some_and(|repeat| repeat.control.contains_key("pause"))
}

/// A host gets a secret only when it has reached the task. An earlier one may be there to keep it from that.
pub(super) fn tells_secret(context: &Context, run: &proto::Run, offer: &Offer) -> bool {
    let screen = context.screen();
    let is_secret = |content: &Content| matches!(content, Content::Memory(bytes) if screen.has_secret(bytes));
    context.no_log()
        || (!screen.masker().mask.is_empty() && screen.has_secret(&run.encode_to_vec()))
        || offer.values().any(is_secret)
}

/// What comes after a task that waits for something must see the host as it is then.
fn waits(task: &Task) -> bool {
    task.context.has(Keyword::Until) || task.context.has(Keyword::Retries)
}

/// Whether a real request is one that a look could answer.
pub(crate) fn may_be_answered(context: &Context, link: &Link, run: &proto::Run) -> bool {
    context.job.route.is_some()
        && run.earlier.is_empty()
        && link.foreign_vocabulary().is_none()
        && may_be_look(run)
        && may_be_early(context)
}

/// Whether looks can follow such a request.
pub(crate) fn may_be_followed(context: &Context) -> bool {
    !waits(context.task())
}

/// Sends the requests that are likely to follow that of `context`.
pub(crate) fn guess(
    context: &Context,
    (target, link): (&Target, &Link),
    identity: Option<Become>,
    reach: usize,
    send: &mut dyn FnMut(Guess),
) {
    let way = Way { target, link, identity };
    walk(context, &mut Scout { way, reach, steps: 0, is_in_gap: false, guessed: 0, send });
}

impl Visitor for Scout<'_> {
    fn renders(&self, _: &Task) -> Onward<bool> {
        Ok(true)
    }

    fn count_step(&mut self) -> Onward {
        self.steps += 1;
        if self.steps > self.reach * STEPS_FOR_A_LOOK || self.guessed >= self.reach {
            return Err("it is out of reach");
        }
        Ok(())
    }

    fn visit(&mut self, context: &Context, request: Option<Request>) -> Onward {
        if !may_be_early(context) {
            return Err("it is delegated, throttled, paused or in the background");
        }
        if let Some(request) = request {
            self.note(context, request)?;
        }
        if waits(context.task()) { Err("it may be tried again") } else { Ok(()) }
    }

    fn pass_over(&mut self, task: &Task) -> Onward {
        self.is_in_gap = true;
        if waits(task) { Err("it may be tried again") } else { Ok(()) }
    }
}

impl Scout<'_> {
    fn note(&mut self, context: &Context, Request { task, offer }: Request) -> Onward {
        let mut run = context.request(task).or(Err("its keywords cannot be rendered"))?;
        if !may_be_look(&run) {
            return Err("its module cannot be a look");
        }
        if context.is_left_to_another_host() {
            return Ok(());
        }
        if tells_secret(context, &run, &offer) {
            self.is_in_gap = true;
            return Ok(());
        }
        let identity = self.way.identity_of(context)?;
        let connection = Connection::of(context).or(Err("its connection cannot be worked out"))?;
        context.announce(&connection, self.way.link, &mut run);
        let follows_gap = std::mem::take(&mut self.is_in_gap);
        self.guessed += 1;
        (self.send)(Guess { question: Question { run, identity }, offer, follows_gap });
        Ok(())
    }
}
