//! One task or other request on a thread of its own, and its link to the controller.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hostwright_host::foresight::Foresight;
use hostwright_host::stake::Witness;
use hostwright_host::{Context, Intent, Link, Reserved, Stream};
use hostwright_proto::{
    Blob, BlobChunk, CHUNK_BYTES, Commit, CommitWanted, Effect, Intention, Outcome, Output, Proposal, Run, reply,
};
use prost::Message;
use ring::digest;
use tokio::runtime;
use tokio::sync::{Semaphore, mpsc};

use crate::heal::runs::Visit;
use crate::history::recorder::{CommitAsker, Recorder};
use crate::replies::{Replies, failure};
use crate::{debug_log, history, plans};

/// In the order of their tasks, so that the first to be needed gets the whole link.
static PREFETCHES: Semaphore = Semaphore::const_new(1);

/// So that it fits one message. A worker's reply in parts is taken for its last.
const EFFECTS_IN_A_PROPOSAL: usize = 32;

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

/// The thread's end of a task or another request.
struct Line {
    id: u64,
    replies: Replies,
    chunks: Arc<Mutex<mpsc::Receiver<BlobChunk>>>,
    cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
    live_output: bool,
    only_looks: bool,
    is_unread: bool,
    unread_values: Vec<String>,
    is_before_2_22: bool,
    is_background: bool,
    asks_first: bool,
    /// For a saved plan: where on this host its content comes from.
    source: Option<PathBuf>,
    remote_tmp: Option<String>,
    intention: Option<Intention>,
    recorder: Option<Recorder>,
    foresight: Option<Foresight>,
    runtime: runtime::Handle,
}

pub(crate) struct Task {
    run: Run,
    line: Line,
    visit: Arc<Visit>,
}

pub(crate) fn prepare(id: u64, run: Run, replies: Replies, visit: Arc<Visit>) -> (Handle, Task) {
    let (mut handle, line) = Line::open(id, replies);
    handle.preview = run.preview || run.look;
    let deadline = run.deadline_ms.and_then(|ms| Instant::now().checked_add(Duration::from_millis(ms)));
    (
        handle,
        Task {
            line: Line {
                deadline,
                live_output: run.live_output,
                only_looks: run.look,
                is_unread: run.unread,
                unread_values: run.unread_values.clone(),
                is_before_2_22: run.before_2_22,
                is_background: run.job.is_some(),
                asks_first: run.is_planned && !run.look,
                source: plans::source_of(&run),
                remote_tmp: run.remote_tmp.clone(),
                intention: run.intention.clone(),
                foresight: run.preview.then(|| Foresight::new(run.earlier.clone())),
                recorder: history::task::recorder_for(&run, line.commit_asker()),
                ..line
            },
            run,
            visit,
        },
    )
}

/// Any other request that may block. Like a change, it is finished even if the controller goes away.
pub(crate) fn serve_on_thread(
    id: u64,
    replies: Replies,
    work: impl FnOnce(&dyn Link) -> reply::Kind + Send + 'static,
) -> (Handle, impl Future<Output = reply::Kind>) {
    let (handle, line) = Line::open(id, replies);
    let thread = tokio::task::spawn_blocking(move || work(&line));
    let crashed = |error| reply::Kind::Outcome(failure(format!("a bug in hostwright stopped the request: {error}")));
    (handle, async move { thread.await.unwrap_or_else(crashed) })
}

impl Task {
    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.line.deadline
    }

    /// Puts a background command on record while its run is still there, in the session's `visit`.
    pub(crate) async fn announced(self, visit: Arc<Visit>) -> Option<Self> {
        let announce = move || {
            if let Some(recorder) = &self.line.recorder {
                // The task meets the same error before it starts.
                let _ = recorder.announce(&self.line);
                visit.unclosed.note(recorder, self.run.holder.as_ref().is_some_and(|holder| holder.brief));
            }
            self
        };
        tokio::task::spawn_blocking(announce).await.ok()
    }

    pub(crate) async fn run(self) -> Outcome {
        let _turn = if self.run.prefetch { PREFETCHES.acquire().await.ok() } else { None };
        let thread = tokio::task::spawn_blocking(move || self.run_here());
        thread.await.unwrap_or_else(|error| failure(format!("a bug in hostwright stopped the module: {error}")))
    }

    /// Blocks its thread.
    pub(crate) fn run_here(self) -> Outcome {
        let Self { run, line, visit } = self;
        let Some(task) = &run.task else { return failure("the request holds no task") };
        if run.look && line.cancelled() {
            return failure("the look is no longer wanted");
        } else if run.look && !run.prefetch && !hostwright_modules::may_be_look(task, run.preview) {
            return failure("this task cannot be a look");
        }
        let _log = run.debug_log.then(|| debug_log::forward(line.id, line.replies.clone()));
        let _span = tracing::debug_span!("request", id = line.id, preview = run.preview, look = run.look).entered();
        let intent = if run.preview { Intent::Preview } else { Intent::Apply };
        let context = Context { intent, diff: run.diff, environment: &run.environment, link: &line };
        if run.look && run.prefetch {
            let prefetched = hostwright_modules::prefetch(task, &context);
            return prefetched.map_or_else(|cause| failure(cause.msg), |()| Outcome::default());
        }
        let mut outcome = visit.run(&run, task, &context);
        if run.is_planned && run.preview {
            plans::note_seen(&mut outcome.effects, line.source.as_deref());
        }
        if let Some(foresight) = &line.foresight {
            foresight.complete(&mut outcome, hostwright_modules::claims(task, &run.environment));
        }
        if let Some(recorder) = &line.recorder {
            recorder.after_task(task, &mut outcome, &context);
            visit.unclosed.note(recorder, run.holder.as_ref().is_some_and(|holder| holder.brief));
        }
        outcome
    }
}

impl Line {
    fn open(id: u64, replies: Replies) -> (Handle, Self) {
        let (sender, receiver) = mpsc::channel(4);
        let cancelled = Arc::new(AtomicBool::new(false));
        let handle = Handle { chunks: sender, cancelled: cancelled.clone(), preview: false };
        let (chunks, runtime) = (Arc::new(Mutex::new(receiver)), runtime::Handle::current());
        (
            handle,
            Self {
                id,
                replies,
                chunks,
                cancelled,
                deadline: None,
                live_output: false,
                only_looks: false,
                is_unread: false,
                unread_values: Vec::new(),
                is_before_2_22: false,
                is_background: false,
                asks_first: false,
                source: None,
                remote_tmp: None,
                intention: None,
                recorder: None,
                foresight: None,
                runtime,
            },
        )
    }

    fn commit_asker(&self) -> CommitAsker {
        let (id, replies, chunks, runtime) = (self.id, self.replies.clone(), self.chunks.clone(), self.runtime.clone());
        Box::new(move || {
            let mut chunks = chunks.lock().unwrap_or_else(PoisonError::into_inner);
            runtime.block_on(replies.send(id, reply::Kind::CommitWanted(CommitWanted {})));
            Commit::decode(&chunks.blocking_recv()?.data[..]).ok()
        })
    }

    fn send(&self, kind: reply::Kind) {
        self.runtime.block_on(self.replies.send(self.id, kind));
    }
}

impl Link for Line {
    fn fetch(&self, blob: &Blob, into: &mut dyn Write) -> io::Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(io::Error::other("the task was cancelled"));
        }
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
        if self.live_output {
            for data in bytes.chunks(CHUNK_BYTES) {
                self.send(reply::Kind::Output(Output {
                    data: data.to_vec(),
                    stderr: matches!(stream, Stream::Stderr),
                }));
            }
        }
    }

    fn notice(&self, text: &str) {
        self.send(reply::Kind::Output(Output { data: format!("{text}\n").into(), stderr: true }));
    }

    fn reserved(&self) -> Result<Reserved, String> {
        crate::heal::reserved::reserved(self.intention.as_ref())
    }

    fn asks_first(&self) -> bool {
        self.asks_first
    }

    fn propose(&self, mut effects: Vec<Effect>) -> Result<(), String> {
        plans::note_seen(&mut effects, self.source.as_deref());
        plans::note_births(&mut effects);
        let mut chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        for some in effects.chunks(EFFECTS_IN_A_PROPOSAL) {
            self.send(reply::Kind::Proposal(Proposal { effects: some.to_vec() }));
            if let Some(refusal) = chunks.blocking_recv().ok_or("the controller went away")?.error {
                return Err(refusal);
            }
        }
        Ok(())
    }

    fn before_change(&self) -> Result<(), String> {
        match &self.recorder {
            Some(recorder) => recorder.announce(self).map_err(|failure| failure.msg),
            None => Ok(()),
        }
    }

    fn witness(&self) -> Option<&dyn Witness> {
        Some(self.recorder.as_ref()?)
    }

    fn foresight(&self) -> Option<&Foresight> {
        self.foresight.as_ref()
    }

    fn only_looks(&self) -> bool {
        self.only_looks
    }

    fn is_unread(&self) -> bool {
        self.is_unread
    }

    fn unread_values(&self) -> &[String] {
        &self.unread_values
    }

    fn is_before_2_22(&self) -> bool {
        self.is_before_2_22
    }

    fn remote_tmp(&self) -> Option<&str> {
        self.remote_tmp.as_deref()
    }

    fn is_background(&self) -> bool {
        self.is_background
    }

    fn cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed) || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}
