//! Waiting in a way that a cancelled task can end.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::Context;
use crate::failure::{Result, refuse};

pub const TICK: Duration = Duration::from_millis(100);

/// An argument in seconds. One below zero is none, and a huge one is a century.
pub fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.clamp(0, u32::MAX.into()).cast_unsigned())
}

pub fn sleep(time: Duration, context: &Context) -> Result<()> {
    let start = Instant::now();
    loop {
        if context.link.cancelled() {
            refuse!("the task was cancelled, or its timeout passed");
        }
        match time.checked_sub(start.elapsed()) {
            Some(left) => thread::sleep(left.min(TICK)),
            None => return Ok(()),
        }
    }
}

/// What a detached thread has to say. Its type is erased on the way, since each kind of channel adds 20 kB to the agent.
pub struct Pending<T>(mpsc::Receiver<Answer>, PhantomData<T>);

type Answer = Box<dyn Any + Send>;

impl<T: 'static> Pending<T> {
    fn start(work: Box<dyn FnOnce(mpsc::Sender<Answer>) + Send>) -> Self {
        let (sender, receiver) = mpsc::channel();
        start_thread(work, sender);
        Self(receiver, PhantomData)
    }

    pub fn recv_timeout(&self, limit: Duration) -> std::result::Result<T, RecvTimeoutError> {
        self.0.recv_timeout(limit)?.downcast().map(|answer| *answer).map_err(|_| RecvTimeoutError::Disconnected)
    }
}

/// If there is no thread to be had, the receiver hears so at once.
fn start_thread(work: Box<dyn FnOnce(mpsc::Sender<Answer>) + Send>, sender: mpsc::Sender<Answer>) {
    let _ = thread::Builder::new().spawn(move || work(sender));
}

/// Starts a call that may never return. The caller can give up on it, and the thread ends when the call does.
pub fn detached<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
    Pending::start(Box::new(move |sender| drop(sender.send(Box::new(call())))))
}

/// The answer for each subject, or `None` where the call has not returned in time.
///
/// One thread asks about them in turn. Once that is held up, each of the rest gets its own.
pub fn ask_each<S, T>(subjects: Vec<S>, ask: fn(&S) -> T, limit: Duration) -> Vec<Option<T>>
where
    S: Clone + Send + 'static,
    T: Send + 'static,
{
    let (start, all) = (Instant::now(), subjects.clone());
    let in_turn = Pending::start(Box::new(move |sender| {
        let _ = all.iter().try_for_each(|subject| sender.send(Box::new(ask(subject))));
    }));
    let mut answers = Vec::from_iter(subjects.iter().map_while(|_| in_turn.recv_timeout(TICK).ok().map(Some)));
    drop(in_turn);
    let rest = Vec::from_iter(subjects.into_iter().skip(answers.len()).map(|subject| detached(move || ask(&subject))));
    answers.extend(rest.iter().map(|answer| answer.recv_timeout(limit.saturating_sub(start.elapsed())).ok()));
    answers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_hangs_costs_only_its_own_answer() {
        let ask = |seconds: &u64| {
            thread::sleep(Duration::from_secs(*seconds));
            *seconds
        };
        assert_eq!(
            ask_each(vec![0, 600, 0, 600, 0], ask, Duration::from_secs(2)),
            [Some(0), None, Some(0), None, Some(0)]
        );
        assert_eq!(ask_each(Vec::new(), ask, TICK), []);
    }
}
