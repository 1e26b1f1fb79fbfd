//! Runs a session's looks in turn, and answers them in batches.
//!
//! Looks come by the dozen. Most take less time than waking a thread for each would, or sending each answer alone.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hostwright_proto::{Outcome, reply};
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;

use crate::replies::{Replies, failure};

/// How long an answer waits for others, and a slow look holds up the next.
const BATCH_TIME: Duration = Duration::from_millis(2);
const MOST_THREADS: usize = 3;

type Look = Box<dyn FnOnce() -> Outcome + Send>;

#[derive(Default)]
pub(crate) struct Looks {
    queue: Mutex<Queue>,
    /// A thread has found no more to do.
    drained: Notify,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<(u64, Look)>,
    answers: Vec<(u64, Outcome)>,
    threads: usize,
    is_attended: bool,
}

impl Looks {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `work` is busy until every look has been answered.
    pub(crate) fn add(self: &Arc<Self>, id: u64, look: Look, replies: &Replies, work: &TaskTracker) {
        let mut queue = self.queue();
        queue.waiting.push_back((id, look));
        if !std::mem::replace(&mut queue.is_attended, true) {
            work.spawn(self.clone().attend(replies.clone()));
        }
    }

    async fn attend(self: Arc<Self>, replies: Replies) {
        loop {
            let answers = {
                let mut queue = self.queue();
                let is_held_up = queue.answers.is_empty() && queue.threads < MOST_THREADS;
                if !queue.waiting.is_empty() && (queue.threads == 0 || is_held_up) {
                    queue.threads += 1;
                    let looks = self.clone();
                    tokio::task::spawn_blocking(move || looks.drain());
                }
                if queue.threads == 0 && queue.answers.is_empty() {
                    queue.is_attended = false;
                    return;
                }
                std::mem::take(&mut queue.answers)
            };
            for (id, outcome) in answers {
                replies.send(id, reply::Kind::Outcome(outcome)).await;
            }
            if self.queue().threads > 0 {
                let _ = tokio::time::timeout(BATCH_TIME, self.drained.notified()).await;
            }
        }
    }

    fn drain(&self) {
        let mut queue = self.queue();
        while let Some((id, look)) = queue.waiting.pop_front() {
            drop(queue);
            let outcome = catch_unwind(AssertUnwindSafe(look));
            queue = self.queue();
            queue.answers.push((id, outcome.unwrap_or_else(|_| failure("a bug in hostwright stopped the look"))));
        }
        queue.threads -= 1;
        drop(queue);
        self.drained.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test]
    async fn a_slow_or_broken_look_holds_up_no_other() {
        let (looks, work, (replies, mut sent)) = (Arc::new(Looks::default()), TaskTracker::new(), Replies::channel());
        let (release, held) = mpsc::channel::<()>();
        let slow = move || Outcome { failed: held.recv().is_err(), ..Outcome::default() };
        looks.add(0, Box::new(Outcome::default), &replies, &work);
        looks.add(1, Box::new(slow), &replies, &work);
        looks.add(2, Box::new(|| panic!("a bug")), &replies, &work);
        (3..50).for_each(|id| looks.add(id, Box::new(Outcome::default), &replies, &work));
        let mut next = async || match sent.recv().await.unwrap() {
            hostwright_proto::Reply { id, kind: Some(reply::Kind::Outcome(outcome)) } => (id, outcome.failed),
            other => panic!("{other:?}"),
        };

        let mut answered = Vec::new();
        for _ in 0..49 {
            answered.push(next().await);
        }
        answered.sort_unstable();
        assert_eq!(answered, Vec::from_iter((0..50).filter(|id| *id != 1).map(|id| (id, id == 2))));
        release.send(()).unwrap();
        assert_eq!(next().await, (1, false));

        work.close();
        work.wait().await;
        looks.add(50, Box::new(Outcome::default), &replies, &work);
        assert_eq!(next().await, (50, false));
    }
}
