//! Look-ahead: while one task is on its way, the coming ones are asked as looks, which write nothing.
//!
//! The `scout` guesses the coming requests on a `walk` through the tasks. A guess can only waste work, because an answer
//! is used only for the very same request, and only if nothing that could have changed any host has happened since.
//!
//! A first run waits for other things. `prefetch` starts later tasks' downloads, and `uploads` later hosts' agents.

mod includes;
pub(crate) mod prefetch;
pub(crate) mod scout;
mod uploads;
mod walk;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hostwright_common::guessing;
use hostwright_inventory::Name;
use hostwright_lang::Result;
use hostwright_proto::{self as proto, Become, request};
use hostwright_transport::{self as transport, Answer, Call, Link, Offer, Target};
use tokio_util::task::AbortOnDropHandle;

/// The most looks that a host is asked at once.
const REACH: usize = 128;
/// The run's hosts share about so many, since each takes some kilobytes until its turn.
const REACH_OF_ALL: usize = 8192;
/// Fewer would cost more to guess than they save.
const LEAST_REACH: usize = 4;
/// Something outside the run may change a host too.
const SHELF_LIFE: Duration = Duration::from_secs(5);

/// Counts what may have changed a host. Lookups reach it from inside a template, where there is no run to ask.
static DISTURBANCES: AtomicU64 = AtomicU64::new(0);

/// Voids every answer so far.
pub fn disturb() {
    DISTURBANCES.fetch_add(1, Ordering::SeqCst);
}

/// Comes before a lookup that runs a program, writes or uses the network.
pub fn before_effect() -> Result<()> {
    guessing::refuse_guess()?;
    disturb();
    Ok(())
}

/// Work for a task that may never run has no effect, and gives no warning.
fn quiet_guess<T>(work: impl FnOnce() -> T) -> T {
    guessing::guess(|| hostwright_screen::without_warnings(work))
}

/// Guesses up to so many coming requests, which may become this user. Each is sent at once, so the host works meanwhile.
pub(crate) type Guesser<'a> = dyn Fn(Option<Become>, usize, &mut dyn FnMut(Guess)) + Sync + 'a;

/// A request with everything that decides its answer.
#[derive(Clone, PartialEq)]
pub(crate) struct Question {
    pub(crate) run: proto::Run,
    pub(crate) identity: Option<Become>,
}

pub(crate) struct Guess {
    question: Question,
    offer: Offer,
    /// A task that could not be foreseen comes before it, and may send requests of its own.
    follows_gap: bool,
}

struct Look {
    question: Question,
    follows_gap: bool,
    answer: AbortOnDropHandle<transport::Result<Answer>>,
}

/// One host's looks, in the order of their tasks.
struct Looks {
    waiting: VecDeque<Look>,
    target: Target,
    disturbances: u64,
    asked: Instant,
}

/// How far it pays to look ahead on a host. Waste ends that, and each idle task earns some of it back.
struct Host {
    reach: usize,
    looks: Option<Looks>,
}

#[derive(Default)]
pub(crate) struct Ahead {
    hosts: Mutex<HashMap<Name, Host>>,
    includes: includes::Includes,
    pub(crate) prefetches: prefetch::Prefetches,
    pub(crate) uploads: uploads::Uploads,
}

/// Counts as a disturbance unless it is forgotten, so also when its request is cancelled.
struct Underway;

impl Drop for Underway {
    fn drop(&mut self) {
        disturb();
    }
}

impl Ahead {
    fn hosts(&self) -> MutexGuard<'_, HashMap<Name, Host>> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with<T>(&self, host: &Name, work: impl FnOnce(&mut Host) -> T) -> T {
        work(self.hosts().entry(host.clone()).or_insert(Host { reach: REACH, looks: None }))
    }

    /// The answer that a look has got for a request.
    pub(crate) async fn answer(&self, host: &Name, target: &Target, question: &Question) -> Option<Answer> {
        self.take(host, target, question).await.inspect(|answer| self.adjust_reach(host, answer))
    }

    /// Sends every request of a task that no look has answered. Only one that has a `guesser` is followed by looks.
    pub(crate) async fn call(
        &self,
        host: &Name,
        (target, link): (&Target, &Link),
        call: Call<'_>,
        guesser: Option<&Guesser<'_>>,
    ) -> transport::Result<Answer> {
        // A preview that is sent again changes as little as it did the first time.
        if matches!(&call.request, request::Kind::Run(run) if !run.earlier.is_empty()) {
            return link.call(call).await;
        }
        let underway = Underway;
        let Some(guesser) = guesser else { return link.call(call).await };
        let (identity, disturbances) = (call.identity.clone(), DISTURBANCES.load(Ordering::SeqCst));
        let look_further = async { self.ask(host, (target, link), (guesser, identity), disturbances) };
        let (answer, ()) = futures_util::future::join(link.call(call), look_further).await;
        if answer.as_ref().is_ok_and(is_idle) {
            std::mem::forget(underway);
        }
        answer.inspect(|answer| self.adjust_reach(host, answer))
    }

    fn adjust_reach(&self, host: &Name, answer: &Answer) {
        self.with(host, |own| match is_idle(answer) {
            true => own.reach = (own.reach + 2).min(REACH),
            false => *own = Host { reach: 0, looks: None },
        });
    }

    async fn take(&self, host: &Name, target: &Target, question: &Question) -> Option<Answer> {
        let (look, disturbances) = self.with(host, |own| {
            let looks = own.looks.as_mut()?;
            let is_fresh = looks.disturbances == DISTURBANCES.load(Ordering::SeqCst)
                && looks.asked.elapsed() < SHELF_LIFE
                && looks.target == *target;
            match looks.waiting.iter().position(|look| look.question == *question).filter(|_| is_fresh) {
                Some(index) => Some((looks.waiting.drain(..=index).next_back()?, looks.disturbances)),
                None if is_fresh && looks.waiting.front().is_some_and(|look| look.follows_gap) => None,
                None => {
                    own.reach = if looks.waiting.is_empty() { own.reach } else { 0 };
                    own.looks = None;
                    None
                }
            }
        })?;
        let answer = look.answer.await.ok().and_then(std::result::Result::ok);
        let answer = answer.filter(|answer| is_idle(answer) && disturbances == DISTURBANCES.load(Ordering::SeqCst));
        match answer {
            Some(_) => tracing::info!("answered by a look ahead"),
            None => self.with(host, |own| *own = Host { reach: 0, looks: None }),
        }
        answer
    }

    fn ask(
        &self,
        host: &Name,
        (target, link): (&Target, &Link),
        (guesser, identity): (&Guesser<'_>, Option<Become>),
        disturbances: u64,
    ) {
        let (reach, has_looks) = self.with(host, |own| (own.reach, own.looks.is_some()));
        if reach < LEAST_REACH || has_looks {
            return;
        }
        let share = REACH_OF_ALL / self.hosts().len();
        let reach = reach.min(share.max(LEAST_REACH));
        let send = |Guess { question, offer: offered, follows_gap }| {
            let (link, identity) = (link.clone(), question.identity.clone());
            let request = request::Kind::Run(proto::Run { look: true, ..question.run.clone() });
            let answer = async move { link.call(Call { offered: &offered, ..Call::new(request, identity) }).await };
            Look { question, follows_gap, answer: AbortOnDropHandle::new(tokio::spawn(answer)) }
        };
        let mut looks = Looks { waiting: VecDeque::new(), target: target.clone(), disturbances, asked: Instant::now() };
        guesser(identity, reach, &mut |guess| looks.waiting.push_back(send(guess)));
        self.with(host, |own| own.looks = Some(looks));
    }
}

fn is_idle(answer: &Answer) -> bool {
    matches!(answer, Answer::Outcome(outcome) if outcome.idle)
}
