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
