//! `become`: one more copy of this program for each user, started once and fed requests over pipes.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, Stream, StreamExt};
use hostwright_proto::r#become::Method;
use hostwright_proto::{Become, Reply, Request, reply, request};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};
use tokio_util::task::TaskTracker;

use crate::launch::{self, Password, Pipes, Program, Started};
use crate::session::{self, Replies};

/// The running program, even if its file has since been replaced.
const SELF: &str = "/proc/self/exe";
const SUDO_PROMPT: &str = "[hostwright] password:";
/// sudo can spend half a minute on a dead name server before it says anything.
const START_LIMIT: Duration = Duration::from_secs(90);

/// The worker's own end: a session on its standard input and output.
pub(crate) async fn serve(input: impl AsyncRead, output: impl AsyncWrite + Unpin) -> io::Result<()> {
    let (replies, mut outgoing) = Replies::channel();
    let forward = async move { write_frames(output, &mut outgoing).await };
    tokio::join!(session::run(read_frames::<Request>(input), replies), forward);
    Ok(())
}

/// The agent's end of a worker. Dropping it lets the worker finish its tasks and exit.
pub(crate) struct Worker {
    requests: mpsc::Sender<Request>,
    unanswered: Unanswered,
    replies: Replies,
}

#[derive(Clone, Default)]
struct Unanswered(Arc<Mutex<HashSet<u64>>>);

impl Unanswered {
    fn ids(&self) -> MutexGuard<'_, HashSet<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Worker {
    pub(crate) fn start(identity: Become, replies: Replies, work: &TaskTracker) -> Self {
        let (requests, mut incoming) = mpsc::channel(4);
        let worker = Self { requests, unanswered: Unanswered::default(), replies: replies.clone() };
        let unanswered = worker.unanswered.clone();
        work.spawn(async move {
            let cause = match launch_as(&identity).await {
                Ok(started) => relay(started, &mut incoming, &unanswered, &replies).await,
                Err(error) => format!("cannot become {}: {error}", identity.user),
            };
            drop(incoming);
            let orphans = std::mem::take(&mut *unanswered.ids());
            for id in orphans {
                replies.fail(id, cause.as_str()).await;
            }
        });
        worker
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.requests.is_closed()
    }

    pub(crate) fn is_serving(&self, id: u64) -> bool {
        self.unanswered.ids().contains(&id)
    }

    pub(crate) async fn submit(&self, request: Request) {
        let id = request.id;
        if !matches!(request.kind, Some(request::Kind::Cancel(_) | request::Kind::BlobChunk(_))) {
            self.unanswered.ids().insert(id);
        }
        if self.requests.send(request).await.is_err() && self.unanswered.ids().remove(&id) {
            self.replies.fail(id, "the worker for this user has ended").await;
        }
    }
}

/// Carries messages both ways until the worker ends; returns what to tell requests that it left unanswered.
async fn relay(
    started: Started,
    requests: &mut mpsc::Receiver<Request>,
    open: &Unanswered,
    replies: &Replies,
) -> String {
    let Started { input, output, stderr } = started;
    let forward = async {
        write_frames(input, requests).await;
        std::future::pending().await
    };
    let back = async {
        let mut frames = read_frames::<Reply>(output).boxed();
        while let Some(Ok(Reply { id, kind: Some(kind) })) = frames.next().await {
            let last = match &kind {
                reply::Kind::Output(_) | reply::Kind::BlobWanted(_) => false,
                reply::Kind::Part(part) => part.last,
                reply::Kind::Welcome(_) | reply::Kind::Outcome(_) | reply::Kind::JobState(_) => true,
            };
            if last {
                open.ids().remove(&id);
            }
            replies.send(id, kind).await;
        }
    };
    tokio::select! { () = forward => {}, () = back => {} }
    format!("the worker ended during the task, which may be partly done{}", stderr.suffix())
}

fn read_frames<M: Message + Default>(input: impl AsyncRead) -> impl Stream<Item = io::Result<M>> {
    FramedRead::new(input, LengthDelimitedCodec::new()).map(|frame| Ok(M::decode(frame?)?))
}

async fn write_frames<M: Message>(output: impl AsyncWrite + Unpin, messages: &mut mpsc::Receiver<M>) {
    let mut frames = FramedWrite::new(output, LengthDelimitedCodec::new());
    while let Some(message) = messages.recv().await {
        if frames.send(Bytes::from(message.encode_to_vec())).await.is_err() {
            return;
        }
    }
}

async fn launch_as(identity: &Become) -> Result<Started, launch::Error> {
    let file = std::fs::metadata(SELF)?;
    // On one host this tells builds apart as well as a hash would, without reading the file.
    let key = format!("{:x}-{:x}-{:x}", file.ino(), file.mtime(), file.len());
    let program = Program { path: SELF.into(), key, size: file.len() };
    let script = launch::Script::for_worker(&program, &std::env::current_exe()?);

    let arguments = command_line(identity, &script.text());
    let mut child = Command::new(&arguments[0])
        .args(&arguments[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| io::Error::new(error.kind(), format!("cannot start {}: {error}", arguments[0])))?;
    let prompt = match identity.method() {
        Method::Sudo => SUDO_PROMPT,
        // su's prompt is translated; only its colon is constant.
        Method::Su => ":",
    };
    let password = Password { prompt, text: identity.password.as_deref().filter(|text| !text.is_empty()) };
    launch::start(Pipes::of(&mut child)?, Some(&program), Some(password), START_LIMIT).await
}

fn command_line(identity: &Become, script: &str) -> Vec<String> {
    let flags = identity.flags.iter().flat_map(|flags| &flags.items).map(String::as_str);
    let user = identity.user.as_str();
    let mut line = Vec::new();
    match identity.method() {
        Method::Sudo => {
            line.push(identity.program.as_deref().unwrap_or("sudo"));
            line.extend(identity.flags.is_none().then_some("-H"));
            // We answer the prompt, or report it, so sudo must be allowed to show it.
            line.extend(flags.filter(|flag| !matches!(*flag, "-n" | "--non-interactive")));
            line.extend(["-S", "-p", SUDO_PROMPT, "-u", user, "--", "/bin/sh", "-c", script]);
            line.into_iter().map(str::to_owned).collect()
        }
        Method::Su => {
            let command = launch::shell_command(script);
            line.extend([identity.program.as_deref().unwrap_or("su"), "-c", &command]);
            line.extend(flags);
            line.extend(["--", user]);
            line.into_iter().map(str::to_owned).collect()
        }
    }
}
