//! Waiting in a way that a cancelled task can end.

use std::sync::mpsc;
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

/// Starts a call that may never return. The receiver can give up on it, and the thread ends when the call does.
pub fn detached<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    // If there is no thread to be had, the receiver hears so at once.
    let _ = thread::Builder::new().spawn(move || sender.send(call()).is_ok());
    receiver
}

/// The answer for each subject, or `None` where the call has not returned in time.
///
/// One thread asks about them in turn. Once that is held up, each of the rest gets its own.
pub fn ask_each<S, T>(subjects: Vec<S>, ask: fn(&S) -> T, limit: Duration) -> Vec<Option<T>>
where
    S: Clone + Send + 'static,
    T: Send + 'static,
{
    let (start, (sender, in_turn), all) = (Instant::now(), mpsc::channel(), subjects.clone());
    detached(move || all.iter().all(|subject| sender.send(ask(subject)).is_ok()));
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
