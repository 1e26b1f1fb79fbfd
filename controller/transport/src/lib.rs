//! Reaches the agent on a host. Everything here runs on the I/O runtime and knows no playbook.
//!
//! [`Connections`] keeps a `pool` of [`Link`]s, one for each [`Target`]. A link is a gRPC session over pipes (`local`),
//! `ssh` or TLS (`resident`), the last two over `tcp`. `program` finds the agent to upload, `content` is what a task
//! offers its host, and `weight` bounds what a reply may hold.

mod content;
mod link;
mod local;
mod pool;
mod program;
mod resident;
mod ssh;
mod tcp;
mod weight;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

pub use content::Content;
use futures_util::future::BoxFuture;
pub use link::{Answer, Call, Link, Offer};
use pool::Pool;
pub use resident::Resident;
pub use ssh::Login;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

/// Why a host cannot be reached, or stopped answering.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Unreachable {
    cause: String,
    /// No login was tried, so another attempt cannot lock an account.
    is_before_login: bool,
}

impl Unreachable {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_before_login: false }
    }

    fn before_login(cause: String) -> Self {
        Self { cause, is_before_login: true }
    }
}

pub type Result<T> = std::result::Result<T, Unreachable>;
type Warn = Arc<dyn Fn(String) + Send + Sync>;

/// Everything that decides which agent answers. Tasks with equal targets share a connection.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    Local { folder: PathBuf },
    Ssh(Box<Login>),
    Agent(Resident),
}

/// The run's open connections.
pub struct Connections {
    runtime: Handle,
    links: Pool<Target, Link>,
    ssh: Arc<ssh::Client>,
    warn: Warn,
    rehearses: bool,
}

impl Connections {
    pub fn new(runtime: Handle, warn: impl Fn(String) + Send + Sync + 'static) -> Self {
        let warn: Warn = Arc::new(warn);
        let ssh = Arc::new(ssh::Client::new(warn.clone()));
        Self { runtime, links: Pool::new(Link::is_alive), ssh, warn, rehearses: false }
    }

    /// Each of its links carries only previews until its agent has made a copy of the host.
    pub fn for_rehearsal(self) -> Self {
        Self { rehearses: true, ..self }
    }

    fn connect(&self, target: &Target, ssh: Arc<ssh::Client>) -> BoxFuture<'static, Result<Link>> {
        let (attempt, rehearses) = (connect(target.clone(), ssh, self.warn.clone()), self.rehearses);
        Box::pin(async move { attempt.await.inspect(|link| link.set_only_previews(rehearses)) })
    }

    /// The open connection to `target`, or a new one.
    pub async fn link(&self, target: &Target) -> Result<Link> {
        let pooled = || self.links.get(&self.runtime, target, || self.connect(target, self.ssh.clone()));
        let link = pooled().await?;
        if link.still_answers().await { Ok(link) } else { pooled().await }
    }

    /// The open connection to `target`, if there is one.
    pub fn open(&self, target: &Target) -> Option<Link> {
        self.links.peek(target)
    }

    /// A connection that shares nothing with the open ones, not even a jump host's, and that no task will use.
    pub async fn another(&self, target: &Target) -> Result<Link> {
        let attempt = self.runtime.spawn(self.connect(target, Arc::new(self.ssh.unconnected())));
        AbortOnDropHandle::new(attempt).await.map_err(|error| Unreachable::new(error.to_string()))?
    }

    /// Whether a host has lacked the agent since this was last asked. Then the next ones are likely to.
    pub fn take_need_for_uploads(&self) -> bool {
        self.ssh.has_uploaded.swap(false, Ordering::Relaxed)
    }

    /// Gives a host the agent, by a login of its own that asks nobody and tries no password. A failure is left for the
    /// host's first task to find.
    pub fn upload_ahead(&self, target: Target) -> BoxFuture<'static, ()> {
        let is_open = self.open(&target).is_some();
        let mut login = match target {
            Target::Ssh(login) if login.password.is_none() && !is_open => login,
            _ => return Box::pin(async {}),
        };
        login.arguments.insert(0, "-oBatchMode=yes".into());
        login.retries = 0;
        let attempt = self.runtime.spawn(self.connect(&Target::Ssh(login), self.ssh.clone()));
        let attempt = AbortOnDropHandle::new(attempt);
        Box::pin(async move { drop(attempt.await) })
    }

    /// Makes the next task log in again. Tasks in flight finish on the old connection.
    pub fn reset(&self, target: &Target) {
        // A rehearsal's copy would end with it.
        if !self.rehearses {
            self.links.remove(target);
        }
    }
}

/// A connection outlives the task that opens it, so its span has no parent.
fn connect(target: Target, ssh: Arc<ssh::Client>, warn: Warn) -> BoxFuture<'static, Result<Link>> {
    let (transport, to) = match &target {
        Target::Local { .. } => ("local", "localhost"),
        Target::Ssh(login) => ("ssh", login.host.as_str()),
        Target::Agent(resident) => ("agent", resident.host.as_str()),
    };
    let span = tracing::info_span!(parent: None, "connection", %transport, %to);
    let attempt = async move {
        let link = match target {
            Target::Local { folder } => local::connect(&folder).await,
            Target::Ssh(login) => ssh.connect(&login).await,
            Target::Agent(resident) => resident::connect(&resident, &warn).await,
        };
        match &link {
            Ok(link) => tracing::debug!(user = %link.user(), enrolled = link.enrolled_as().is_some(), "connected"),
            Err(error) => tracing::debug!("failed: {error}"),
        }
        link
    };
    Box::pin(attempt.instrument(span))
}

/// An error and its causes on one line.
fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
