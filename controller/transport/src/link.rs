//! The controller's end of a gRPC session. It trusts nothing that the agent sends to be small or asked for.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use hostwright_agent::launch::{Started, Tail};
use hostwright_proto::agent_client::AgentClient;
use hostwright_proto::{
    Become, Blob, BlobChunk, CHUNK_BYTES, Cancel, Commit, Effect, Hello, JobState, Outcome, Output, Reply, Request,
    Welcome, reply, request,
};
use hyper_util::rt::TokioIo;
use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::io::InspectReader;
use tonic::Streaming;
use tonic::transport::Endpoint;
use tracing::Instrument;

use super::{Content, Result, Unreachable, weight, with_causes};

const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(15);
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(45);
/// No host comes back from a reset sooner.
const TRUSTED_SILENCE: Duration = Duration::from_millis(500);
const REPLY_LIMIT: usize = 512 << 20;
const AGENT_LOG: &str = "hostwright_agent";
const LIVE_OUTPUT_LIMIT: usize = 16 << 20;
/// All of a host's looks fit, so they leave in few packets.
const QUEUED_REQUESTS: usize = 128;
const QUEUED_CHUNKS: usize = 4;

/// A channel sets aside room for 32 messages, and a thousand hosts have a hundred calls open each. So they are boxed.
type ReplySender = mpsc::Sender<Box<reply::Kind>>;

static SESSIONS: AtomicU64 = AtomicU64::new(0);

/// The content that a request's host may ask for, by SHA-256.
pub type Offer = HashMap<Vec<u8>, Content>;

/// One request, with what is needed to see it through.
pub struct Call<'a> {
    pub request: request::Kind,
    pub identity: Option<Become>,
    pub offered: &'a Offer,
    pub on_output: &'a (dyn Fn(Output) + Sync),
    /// Finds the run's commit. It is not started unless the host asks.
    pub commit: Option<BoxFuture<'a, Commit>>,
    /// Says whether the host may go on to make these effects, or why not.
    pub approve: Option<Approver<'a>>,
}

type Approver<'a> = &'a (dyn Fn(&[Effect]) -> std::result::Result<(), String> + Sync);

static NOTHING_OFFERED: LazyLock<Offer> = LazyLock::new(Offer::new);

impl Call<'_> {
    /// One that offers no content, shows no output, and answers no question of the host's.
    pub fn new(request: request::Kind, identity: Option<Become>) -> Self {
        Self { request, identity, offered: &NOTHING_OFFERED, on_output: &drop, commit: None, approve: None }
    }
}

pub enum Answer {
    Outcome(Box<Outcome>),
    Job(Box<JobState>),
    /// The reply to a request that is no task, such as a pin.
    Other(Box<reply::Kind>),
}

impl Answer {
    pub fn into_outcome(self) -> Result<Outcome> {
        if let Self::Outcome(outcome) = self { Ok(*outcome) } else { Err(Self::unasked()) }
    }

    /// The error for an answer of another kind than the request calls for.
    pub fn unasked() -> Unreachable {
        Unreachable::new("the agent sent a reply that was not asked for".to_owned())
    }
}

/// An open session. It ends when the last clone is dropped.
#[derive(Clone)]
pub struct Link {
    /// A chunk of a file comes with one of `chunk_places`.
    requests: mpsc::Sender<(Box<Request>, Option<OwnedSemaphorePermit>)>,
    chunk_places: Arc<Semaphore>,
    shared: Arc<Shared>,
}

struct Shared {
    session_id: u64,
    next_id: AtomicU64,
    /// Where each open call's replies go, or why the session ended.
    calls: Mutex<Result<HashMap<u64, ReplySender>>>,
    last_heard: Arc<Mutex<Instant>>,
    /// Without its vocabulary.
    welcome: Welcome,
    /// What the agent knows, if that is not exactly what we know.
    vocabulary: Option<HashSet<String>>,
    is_substitute: bool,
    /// It is a rehearsal's, and its agent has made no copy.
    only_previews: AtomicBool,
}

impl Link {
    /// Shakes hands with a started agent. `carrier` is kept for as long as the session lasts.
    pub(super) async fn open(started: Started, carrier: impl Send + 'static) -> Result<Self> {
        let Started { input, output, stderr, is_substitute, .. } = started;
        let failed = |cause: String| Unreachable::new(format!("the agent did not answer: {cause}{}", stderr.suffix()));
        let last_heard = Arc::new(Mutex::new(Instant::now()));
        let heard = last_heard.clone();
        let output = InspectReader::new(output, move |bytes| {
            if !bytes.is_empty() {
                *heard.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
            }
        });
        let mut stream = Some(TokioIo::new(tokio::io::join(output, input)));
        let connector = tower::service_fn(move |_| {
            std::future::ready(stream.take().ok_or_else(|| io::Error::from(io::ErrorKind::NotConnected)))
        });
        let channel = Endpoint::from_static("http://agent")
            .http2_keep_alive_interval(KEEPALIVE_INTERVAL)
            .keep_alive_timeout(KEEPALIVE_TIMEOUT)
            .connect_with_connector(connector)
            .await
            .map_err(|error| failed(with_causes(&error)))?;

        let (requests, outgoing) = mpsc::channel(QUEUED_REQUESTS);
        let _ = requests.send((Request { id: 0, r#become: None, kind: Some(hello()) }.into(), None)).await;
        let outgoing = ReceiverStream::new(outgoing).map(|(request, _place): (Box<Request>, _)| *request);
        let greeting = async {
            let mut replies = AgentClient::new(channel).session(outgoing).await?.into_inner();
            Ok::<_, tonic::Status>((replies.message().await?, replies))
        };
        let (first, replies) = tokio::time::timeout(KEEPALIVE_TIMEOUT, greeting)
            .await
            .map_err(|_| failed("it stayed silent".to_owned()))?
            .map_err(|status| failed(status.message().to_owned()))?;
        let Some(reply::Kind::Welcome(mut welcome)) = first.and_then(|reply| reply.kind) else {
            return Err(failed("it sent no welcome".to_owned()));
        };

        let vocabulary = welcome.vocabulary.take().map(|words| words.lines().map(str::to_owned).collect());
        let session_id = SESSIONS.fetch_add(1, Ordering::Relaxed);
        let calls = Mutex::new(Ok(HashMap::new()));
        let shared = Arc::new(Shared {
            session_id,
            next_id: AtomicU64::new(1),
            calls,
            last_heard,
            welcome,
            vocabulary,
            is_substitute,
            only_previews: AtomicBool::new(false),
        });
        tokio::spawn(route(replies, shared.clone(), stderr, carrier).in_current_span());
        Ok(Self { requests, chunk_places: Arc::new(Semaphore::new(QUEUED_CHUNKS)), shared })
    }

    pub(super) fn set_only_previews(&self, only_previews: bool) {
        self.shared.only_previews.store(only_previews, Ordering::SeqCst);
    }

    pub(super) fn is_alive(&self) -> bool {
        self.shared.calls().is_ok()
    }

    /// A host that was reset has sent no packet to say so. A greeting finds that out, and unlike a task it may be lost.
    pub(super) async fn still_answers(&self) -> bool {
        if self.shared.silence() < TRUSTED_SILENCE {
            return true;
        }
        let answer = self.call(Call::new(hello(), None)).await;
        answer.is_ok() || self.is_alive()
    }

    /// Tells it from every other session, also a later one with the same host.
    pub fn session_id(&self) -> u64 {
        self.shared.session_id
    }

    /// The user that the agent runs as.
    pub fn user(&self) -> &str {
        &self.shared.welcome.user
    }

    /// The name under which the host is enrolled, if it is. Empty if its settings are damaged.
    pub fn enrolled_as(&self) -> Option<&str> {
        self.shared.welcome.enrolled_as.as_deref()
    }

    /// Who logged in to enroll the host.
    pub fn enrolled_by(&self) -> Option<&str> {
        self.shared.welcome.enrolled_by.as_deref()
    }

    /// The address that the host sees this SSH connection come from.
    pub fn ssh_client(&self) -> Option<&str> {
        self.shared.welcome.ssh_client.as_deref()
    }

    /// The version of the host's packaged agent, if that runs in the place of ours and is unlike it.
    pub fn substitute_version(&self) -> Option<&str> {
        let Shared { welcome, vocabulary, is_substitute, .. } = &*self.shared;
        let is_unlike = welcome.version != env!("CARGO_PKG_VERSION") || vocabulary.is_some();
        (*is_substitute && is_unlike).then_some(&welcome.version)
    }

    /// The agent's version and the words it knows, if they are not this build's own.
    pub fn foreign_vocabulary(&self) -> Option<(&str, &HashSet<String>)> {
        Some((&self.shared.welcome.version, self.shared.vocabulary.as_ref()?))
    }

    /// Whether our debug log would show the agent's.
    pub fn shows_debug_log(&self) -> bool {
        tracing::enabled!(target: AGENT_LOG, tracing::Level::DEBUG)
    }

    /// Sends a request once, and never again. Dropping the future cancels it.
    pub fn call<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Result<Answer>> {
        Box::pin(self.exchange(call))
    }

    async fn exchange(&self, mut call: Call<'_>) -> Result<Answer> {
        if self.shared.only_previews.load(Ordering::SeqCst) && !changes_nothing(&call.request) {
            return Err(Unreachable::new("a rehearsal has no copy here, and this request is no preview"));
        }
        let asks_for_copy = matches!(call.request, request::Kind::Rehearse(_));
        let id = self.shared.next_id.fetch_add(1, Ordering::Relaxed);
        // Never the request or its answer, which hold values that no mask knows.
        tracing::debug!(id, files = call.offered.len(), "sending a request");
        let (sender, mut replies) = mpsc::channel(16);
        self.shared.calls().as_mut().map_err(|cause| cause.clone())?.insert(id, sender);
        let mut open = OpenCall { link: self, id, answered: false };
        self.send(id, call.identity, call.request).await;

        let (mut parts, mut shown) = (Vec::new(), 0);
        let answer = loop {
            let mut kind = *replies.recv().await.ok_or_else(|| self.cause_of_end())?;
            if let reply::Kind::Part(part) = kind {
                parts.extend(part.data);
                if parts.len() > REPLY_LIMIT {
                    return Err(Unreachable::new(format!("the agent's reply is over {} MiB", REPLY_LIMIT >> 20)));
                }
                if !part.last {
                    continue;
                } else if weight::is_too_many(&parts) {
                    return Err(Unreachable::new(format!(
                        "the agent's reply lists over {} things",
                        weight::MOST_MEMBERS
                    )));
                }
                let whole = Reply::decode(std::mem::take(&mut parts).as_slice()).ok().and_then(|reply| reply.kind);
                kind = whole.ok_or_else(|| Unreachable::new("the agent's reply is damaged".to_owned()))?;
            }
            match kind {
                reply::Kind::Outcome(outcome) => break Answer::Outcome(Box::new(outcome)),
                reply::Kind::JobState(state) => break Answer::Job(Box::new(state)),
                reply::Kind::Output(_) | reply::Kind::LogEntry(_) if shown > LIVE_OUTPUT_LIMIT => {}
                reply::Kind::LogEntry(entry) => {
                    shown += entry.len() + 1;
                    // Line by line, so that a host cannot write an entry that seems to be ours.
                    entry.lines().for_each(|line| tracing::debug!(target: AGENT_LOG, "{line}"));
                }
                reply::Kind::Output(mut output) => {
                    shown += output.data.len() + 1;
                    if shown > LIVE_OUTPUT_LIMIT {
                        output.data = format!("\nlive output ends at {} MiB\n", LIVE_OUTPUT_LIMIT >> 20).into();
                    }
                    (call.on_output)(output);
                }
                reply::Kind::BlobWanted(blob) => self.send_blob(id, &blob, call.offered).await,
                reply::Kind::CommitWanted(_) => {
                    let commit = call.commit.take().ok_or_else(Answer::unasked)?.await;
                    let chunk = BlobChunk { data: commit.encode_to_vec(), last: true, error: None };
                    self.send(id, None, request::Kind::BlobChunk(chunk)).await;
                }
                reply::Kind::Proposal(proposal) => {
                    let error = call.approve.ok_or_else(Answer::unasked)?(&proposal.effects).err();
                    self.send(id, None, request::Kind::BlobChunk(BlobChunk { data: Vec::new(), last: true, error }))
                        .await;
                }
                other => break Answer::Other(Box::new(other)),
            }
        };
        open.answered = true;
        if asks_for_copy && matches!(&answer, Answer::Outcome(outcome) if !outcome.failed) {
            self.set_only_previews(false);
        }
        tracing::debug!(id, "answered");
        Ok(answer)
    }

    /// A failure to send shows as the end of the call's replies.
    async fn send(&self, id: u64, identity: Option<Become>, kind: request::Kind) -> bool {
        let place = match kind {
            request::Kind::BlobChunk(_) => self.chunk_places.clone().acquire_owned().await.ok(),
            _ => None,
        };
        self.requests.send((Request { id, r#become: identity, kind: Some(kind) }.into(), place)).await.is_ok()
    }

    async fn send_blob(&self, id: u64, blob: &Blob, offered: &Offer) {
        let sent = async {
            let content = offered.get(&blob.sha256).ok_or_else(|| io::Error::other("the task offers no such file"))?;
            let mut reader = content.open()?;
            loop {
                let mut data = Vec::new();
                let last = reader.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut data)? < CHUNK_BYTES;
                if !self.send(id, None, request::Kind::BlobChunk(BlobChunk { data, last, error: None })).await || last {
                    return Ok::<(), io::Error>(());
                }
            }
        };
        if let Err(error) = sent.await {
            self.send(id, None, end_of_transfer(format!("cannot read the source on the controller: {error}"))).await;
        }
    }

    fn cause_of_end(&self) -> Unreachable {
        let cause = self.shared.calls().as_ref().err().map_or_else(String::new, |cause| format!(" ({cause})"));
        Unreachable::new(format!("the connection was lost during the task, which is not sent again{cause}"))
    }
}

fn changes_nothing(request: &request::Kind) -> bool {
    match request {
        request::Kind::Hello(_) | request::Kind::Rehearse(_) => true,
        request::Kind::Run(run) => run.preview,
        _ => false,
    }
}

fn hello() -> request::Kind {
    request::Kind::Hello(Hello { vocabulary_sha256: hostwright_agent::vocabulary_sha256() })
}

fn end_of_transfer(error: String) -> request::Kind {
    request::Kind::BlobChunk(BlobChunk { data: Vec::new(), last: true, error: Some(error) })
}

impl Shared {
    fn silence(&self) -> Duration {
        self.last_heard.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
    }

    fn calls(&self) -> MutexGuard<'_, Result<HashMap<u64, ReplySender>>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct OpenCall<'a> {
    link: &'a Link,
    id: u64,
    answered: bool,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if let Ok(calls) = self.link.shared.calls().as_mut() {
            calls.remove(&self.id);
        }
        if let (false, Ok(runtime)) = (self.answered, tokio::runtime::Handle::try_current()) {
            let (link, id) = (self.link.clone(), self.id);
            runtime.spawn(async move {
                link.send(id, None, request::Kind::Cancel(Cancel {})).await;
                link.send(id, None, end_of_transfer("the task was cancelled".to_owned())).await;
            });
        }
    }
}

async fn route(mut replies: Streaming<Reply>, shared: Arc<Shared>, stderr: Tail, _carrier: impl Send) {
    let cause = loop {
        match replies.message().await {
            Ok(Some(Reply { id, kind })) => {
                let call = shared.calls().as_ref().ok().and_then(|calls| calls.get(&id).cloned());
                if let (Some(call), Some(kind)) = (call, kind) {
                    let _ = call.send(Box::new(kind)).await;
                }
            }
            Ok(None) => break "the agent ended the session",
            Err(status) => {
                tracing::info!("the session broke: {}", with_causes(&status));
                // A missed keepalive looks like any other broken stream from here.
                let silent = shared.silence() > KEEPALIVE_TIMEOUT;
                break if silent { "the host stopped answering" } else { "the agent or its link went away" };
            }
        }
    };
    *shared.calls() = Err(Unreachable::new(format!("{cause}{}", stderr.suffix())));
}
