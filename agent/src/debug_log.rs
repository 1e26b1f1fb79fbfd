//! Sends what a task's thread logs to the controller, which shows it under `-vvvv`.

use std::io;

use hostwright_proto::reply;
use tokio::runtime;
use tracing::Level;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::replies::Replies;

#[derive(Clone)]
struct ToController {
    id: u64,
    replies: Replies,
    runtime: runtime::Handle,
}

impl io::Write for ToController {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(entry).trim().to_owned();
        self.runtime.block_on(self.replies.send(self.id, reply::Kind::LogEntry(text)));
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// For the calling thread, which may block, and until the guard is dropped.
pub(crate) fn forward(id: u64, replies: Replies) -> DefaultGuard {
    let writer = ToController { id, replies, runtime: runtime::Handle::current() };
    let entries = tracing_subscriber::fmt::layer().with_writer(move || writer.clone()).with_level(false).without_time();
    // The libraries' entries could hold a request's headers.
    let ours = Targets::new().with_target("hostwright", Level::DEBUG);
    tracing::subscriber::set_default(tracing_subscriber::registry().with(entries).with(ours))
}
