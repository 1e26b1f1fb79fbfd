//! `become`: one more copy of this program for each user, started once (`escalate`) and fed requests over pipes.

mod escalate;
pub(crate) mod terminal;

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
pub(crate) use escalate::Process;
use futures_util::{SinkExt, Stream, StreamExt};
use hostwright_host::claim::Claim;
use hostwright_host::failure::Failure;
use hostwright_host::names;
use hostwright_proto::{Become, Reply, Request, reply, request};
use hostwright_proto::{Outcome, Outlook};
use nix::unistd::{AccessFlags, access};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};
use tokio_util::task::TaskTracker;

use crate::launch::Started;
use crate::replies::Replies;
use crate::session;

/// How long a worker may take to exit. One with a background job stays, and is not waited for.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The worker's own end: a session on its standard input and output.
pub(crate) async fn serve(input: impl AsyncRead, output: impl AsyncWrite + Unpin) -> io::Result<()> {
    leave_closed_folder();
    let (replies, mut outgoing) = Replies::channel();
    let forward = async move { write_frames(output, &mut outgoing).await };
    tokio::join!(session::run(read_frames::<Request>(input), replies), forward);
    Ok(())
}

/// A worker starts in the login user's home, which is often closed to others. Many programs fail in such a folder.
fn leave_closed_folder() {
    let open = |folder: &PathBuf| access(folder, AccessFlags::R_OK | AccessFlags::X_OK).is_ok();
    let folders = [std::env::current_dir().ok(), std::env::home_dir(), Some(std::env::temp_dir()), Some("/".into())];
    if let Some(folder) = folders.into_iter().flatten().find(open) {
        let _ = std::env::set_current_dir(folder);
    }
}

/// What a new process of this user would be given: the account's own lines, its groups, and what PAM and sudo add.
fn login_settings(user: &str) -> Vec<String> {
    let read = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    let accounts = read("/etc/passwd") + &read("/etc/group");
    let own = accounts.lines().filter(|line| line.split([':', ',']).any(|field| field == user));
    let environment = ["/etc/environment", "/etc/default/locale"].map(read);
    own.map(str::to_owned).chain(environment).chain(rule_versions()).collect()
}

/// The login user cannot read sudo's rules, but sees when they change.
fn rule_versions() -> impl Iterator<Item = String> {
    let folders = ["/etc/security/limits.d", "/etc/sudoers.d"];
    let named = ["/etc/security/limits.conf", "/etc/sudoers"].into_iter().chain(folders).map(PathBuf::from);
    let members = folders.into_iter().flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let found = named.chain(members).flat_map(std::fs::metadata);
    found.map(|file| format!("{} {}.{}", file.ino(), file.ctime(), file.ctime_nsec()))
}

/// The agent's end of a worker. Dropping it lets the worker finish its tasks and exit.
pub(crate) struct Worker {
    requests: mpsc::Sender<Request>,
    unanswered: Unanswered,
    replies: Replies,
    user: String,
    login_settings: Vec<String>,
    relay: JoinHandle<()>,
}

#[derive(Clone, Default)]
struct Unanswered(Arc<Mutex<HashMap<u64, bool>>>);

impl Unanswered {
    fn ids(&self) -> MutexGuard<'_, HashMap<u64, bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A preview goes on if an earlier task would make the user.
fn cannot_become(user: &str, cause: &str) -> Failure {
    let msg = format!("cannot become {user}: {cause}");
    if names::uid(user).is_none() { Failure::lacks(Claim::User(user.into()), msg) } else { msg.into() }
}

fn outcome_of(failure: Failure) -> Outcome {
    let outlook = failure.missing.then(|| Box::new(Outlook { needs: vec![failure.to_need()], ..Outlook::default() }));
    Outcome { outlook, ..crate::replies::failure(failure.msg) }
}

impl Worker {
    pub(crate) fn start(identity: Become, remote_tmp: Option<String>, replies: Replies, work: &TaskTracker) -> Self {
        let user = identity.user.clone();
        let starting = async move {
            let started = escalate::start(&identity, remote_tmp.as_deref()).await;
            started.map_err(|cause| cannot_become(&identity.user, &cause))
        };
        Self { login_settings: login_settings(&user), user, ..Self::of(starting, replies, work) }
    }

    /// A worker that is started in some other way.
    pub(crate) fn of(
        starting: impl Future<Output = Result<(Started, Process), Failure>> + Send + 'static,
        replies: Replies,
        work: &TaskTracker,
    ) -> Self {
        let ((requests, mut incoming), unanswered) = (mpsc::channel(4), Unanswered::default());
        let (open, back) = (unanswered.clone(), replies.clone());
        let relay = work.spawn(async move {
            let cause = match starting.await {
                Ok((started, mut process)) => {
                    let cause = relay(started, &mut incoming, &open, &back).await;
                    incoming.close();
                    let _ = tokio::time::timeout(EXIT_LIMIT, process.child.wait()).await;
                    Failure::from(cause)
                }
                Err(cause) => cause,
            };
            drop(incoming);
            let orphans = std::mem::take(&mut *open.ids());
            let failure = outcome_of(cause);
            for id in orphans.into_keys() {
                back.send(id, reply::Kind::Outcome(failure.clone())).await;
            }
        });
        Self { requests, unanswered, replies, user: String::new(), login_settings: Vec::new(), relay }
    }

    /// Ansible runs sudo for each task, so there a new group or shell counts from the next task on.
    pub(crate) fn is_outdated(&self) -> bool {
        login_settings(&self.user) != self.login_settings
    }

    /// Looks do not count: nothing is lost with them.
    pub(crate) fn is_idle(&self) -> bool {
        self.unanswered.ids().values().all(|is_look| *is_look)
    }

    /// Ends the worker, and waits until its process has gone.
    pub(crate) async fn retire(self) {
        drop(self.requests);
        let _ = tokio::time::timeout(EXIT_LIMIT, self.relay).await;
    }

    /// Ends the worker, and waits until it has answered every request. Its jobs may go on.
    pub(crate) async fn finish(self) {
        drop(self.requests);
        while !self.unanswered.ids().is_empty() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.requests.is_closed()
    }

    pub(crate) fn is_serving(&self, id: u64) -> bool {
        self.unanswered.ids().contains_key(&id)
    }

    pub(crate) async fn submit(&self, request: Request) {
        let id = request.id;
        if !matches!(request.kind, Some(request::Kind::Cancel(_) | request::Kind::BlobChunk(_))) {
            self.unanswered.ids().insert(id, matches!(&request.kind, Some(request::Kind::Run(run)) if run.look));
        }
        if self.requests.send(request).await.is_err() && self.unanswered.ids().remove(&id).is_some() {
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
    let Started { input, output, stderr, .. } = started;
    let forward = async {
        write_frames(input, requests).await;
        std::future::pending().await
    };
    let back = async {
        let mut frames = read_frames::<Reply>(output).boxed();
        while let Some(Ok(Reply { id, kind: Some(kind) })) = frames.next().await {
            let last = match &kind {
                reply::Kind::Output(_)
                | reply::Kind::LogEntry(_)
                | reply::Kind::BlobWanted(_)
                | reply::Kind::Proposal(_)
                | reply::Kind::CommitWanted(_) => false,
                reply::Kind::Part(part) => part.last,
                _ => true,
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
    // From a slice, as elsewhere: each type of buffer puts a decoder of every message into the agent.
    FramedRead::new(input, LengthDelimitedCodec::new()).map(|frame| Ok(M::decode(&frame?[..])?))
}

async fn write_frames<M: Message>(output: impl AsyncWrite + Unpin, messages: &mut mpsc::Receiver<M>) {
    let mut frames = FramedWrite::new(output, LengthDelimitedCodec::new());
    while let Some(message) = messages.recv().await {
        // Looks and their answers come in bursts, which share a write.
        let frame = Bytes::from(message.encode_to_vec());
        let written = if messages.is_empty() { frames.send(frame).await } else { frames.feed(frame).await };
        if written.is_err() {
            return;
        }
    }
    let _ = SinkExt::<Bytes>::flush(&mut frames).await;
}
