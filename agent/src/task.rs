//! One task on a thread of its own, and its link to the controller.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hostwright_modules::{Context, Intent, Link, Stream};
use hostwright_proto::{Blob, BlobChunk, CHUNK_BYTES, Outcome, Output, Run, reply};
use ring::digest;
use tokio::runtime;
use tokio::sync::mpsc;

use crate::session::{Replies, failure};

/// The session's end of a task. Dropping it fails a transfer in progress and cancels a preview; a change goes on.
pub(crate) struct Handle {
    chunks: mpsc::Sender<BlobChunk>,
    cancelled: Arc<AtomicBool>,
    preview: bool,
}

impl Handle {
    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) async fn deliver(&self, chunk: BlobChunk) {
        let _ = self.chunks.send(chunk).await;
    }

    pub(crate) fn is_running(&self) -> bool {
        !self.chunks.is_closed()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.preview {
            self.cancel();
        }
    }
}

pub(crate) struct Task {
    id: u64,
    run: Run,
    replies: Replies,
    chunks: Mutex<mpsc::Receiver<BlobChunk>>,
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
    runtime: runtime::Handle,
}

pub(crate) fn prepare(id: u64, run: Run, replies: Replies) -> (Handle, Task) {
    let (sender, receiver) = mpsc::channel(4);
    let cancelled = Arc::new(AtomicBool::new(false));
    let handle = Handle { chunks: sender, cancelled: cancelled.clone(), preview: run.preview };
    let deadline = run.deadline_ms.and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
    let runtime = runtime::Handle::current();
    (handle, Task { id, run, replies, chunks: Mutex::new(receiver), cancelled, deadline, runtime })
}

impl Task {
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub(crate) async fn run(self) -> Outcome {
        let thread = tokio::task::spawn_blocking(move || {
            let Some(task) = &self.run.task else { return failure("the request holds no task") };
            let intent = if self.run.preview { Intent::Preview } else { Intent::Apply };
            let context = Context { intent, diff: self.run.diff, environment: &self.run.environment, link: &self };
            hostwright_modules::run(task, &context)
        });
        thread.await.unwrap_or_else(|error| failure(format!("a bug in hostwright stopped the module: {error}")))
    }

    fn send(&self, kind: reply::Kind) {
        self.runtime.block_on(self.replies.send(self.id, kind));
    }
}

impl Link for Task {
    fn fetch(&self, blob: &Blob, into: &mut dyn Write) -> io::Result<()> {
        let mut chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        self.send(reply::Kind::BlobWanted(blob.clone()));
        let mut hash = digest::Context::new(&digest::SHA256);
        // After a failed write the transfer is still read to its end, so that the next one starts clean.
        let mut written = Ok(());
        loop {
            let chunk = chunks.blocking_recv().ok_or_else(|| io::Error::other("the controller went away"))?;
            if let Some(error) = chunk.error {
                return Err(io::Error::other(error));
            }
            hash.update(&chunk.data);
            written = written.and_then(|()| into.write_all(&chunk.data));
            if chunk.last {
                break;
            }
        }
        written?;
        if hash.finish().as_ref() != blob.sha256 {
            return Err(io::Error::other("the source file changed on the controller while it was being sent"));
        }
        Ok(())
    }

    fn output(&self, stream: Stream, bytes: &[u8]) {
        if self.run.live_output {
            for data in bytes.chunks(CHUNK_BYTES) {
                self.send(reply::Kind::Output(Output {
                    data: data.to_vec(),
                    stderr: matches!(stream, Stream::Stderr),
                }));
            }
        }
    }

    fn cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
