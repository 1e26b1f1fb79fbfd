//! The `ssh` transport: logs in, uploads the agent if the host lacks it, and speaks gRPC over the channel.

mod algorithms;
mod auth;
mod config;
mod dial;
mod file_list;
mod host_key;
mod key_copy;
mod keys;
mod known_hosts;
mod pacing;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dial::{Connection, Peer, Route};
use hostwright_agent::launch::{self, Pipes, Program, Script, Started};
use russh::ChannelMsg;
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::io::StreamReader;

use super::pool::Pool;
use super::program::{Agent, Agents};
use super::{Link, Result, Unreachable, Warn};

/// A login can wait half a minute on PAM or a dead name server, and still work.
const START_LIMIT: Duration = Duration::from_secs(60);
/// Nobody reads stderr during an upload, and a full buffer would stop the whole connection.
const STDERR_BACKLOG: usize = 1 << 20;
/// A `ProxyCommand` usually logs in to a bastion, whose sshd drops all but ten logins in progress.
const PROXY_LOGINS_AT_ONCE: usize = 8;

/// How to log in to one host.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Login {
    pub host: String,
    /// The OpenSSH client that resolves the settings.
    pub program: String,
    /// Its options. None holds a secret.
    pub arguments: Vec<String>,
    pub password: Option<String>,
    pub key_file: Option<PathBuf>,
    pub private_key: Option<String>,
    pub passphrase: Option<String>,
    pub remote_tmp: Option<String>,
    /// Further attempts after a failure to connect.
    pub retries: u32,
}

#[derive(Clone, Default)]
struct Credentials {
    password: Option<String>,
    /// Also among the identity files; it is an error for this one to be missing.
    key_file: Option<PathBuf>,
    private_key: Option<String>,
    passphrase: Option<String>,
}

/// What all of a run's SSH connections share.
pub(super) struct Client {
    keyring: Arc<keys::Keyring>,
    jump_hosts: Pool<(Route, usize), Arc<Connection>>,
    /// What each OpenSSH client does with no config.
    built_in: Pool<String, Arc<config::Config>>,
    proxy_turns: Semaphore,
    agents: Arc<Agents>,
    /// A host has lacked the agent since this was last cleared.
    pub(super) has_uploaded: AtomicBool,
    warn: Warn,
}

impl Client {
    pub(super) fn new(warn: Warn) -> Self {
        Self {
            keyring: Arc::default(),
            jump_hosts: Pool::new(|connection| !connection.handle.is_closed()),
            built_in: Pool::new(|_| true),
            proxy_turns: Semaphore::new(PROXY_LOGINS_AT_ONCE),
            agents: Arc::default(),
            has_uploaded: AtomicBool::new(false),
            warn,
        }
    }

    /// One that has the same keys unlocked, and no connection to a jump host.
    pub(super) fn unconnected(&self) -> Self {
        Self { keyring: self.keyring.clone(), agents: self.agents.clone(), ..Self::new(self.warn.clone()) }
    }

    pub(super) async fn connect(self: &Arc<Self>, login: &Login) -> Result<Link> {
        let agents = self.agents.clone();
        let (usual, connection) = tokio::join!(blocking(move || agents.usual()), self.log_in(login));
        let usual = usual?;
        let connection = connection?;
        if connection.config.get("remoteforward").is_some() {
            (self.warn)(format!("RemoteForward is set for {}, and hostwright does not forward ports", login.host));
        }
        let mut started = start_agent(&connection, login, &usual).await;
        if let Err(launch::Error::WrongArchitecture { system, machine, .. }) = started {
            let agents = self.agents.clone();
            let agent = blocking(move || agents.for_host(&system, &machine)).await?;
            started = start_agent(&connection, login, &agent).await;
        }
        let started = started.map_err(|error| Unreachable::new(error.to_string()))?;
        self.has_uploaded.fetch_or(started.was_uploaded, Ordering::Relaxed);
        let link = Link::open(started, connection).await?;
        if let Some(version) = link.substitute_version() {
            (self.warn)(format!(
                "{} may not run this controller's agent, so it runs its package's, which is another build \
                 ({version}): install the controller's hostwright-agent package there",
                login.host
            ));
        }
        Ok(link)
    }

    async fn log_in(self: &Arc<Self>, login: &Login) -> Result<Arc<Connection>> {
        let Login { host, program, arguments, password, key_file, private_key, passphrase, .. } = login.clone();
        let route = Route { program, arguments, host };
        let credentials = Credentials { password, key_file, private_key, passphrase };
        let mut attempt = 0;
        loop {
            tracing::info!("connecting to {} with {}", route.host, route.arguments.join(" "));
            match self.dial(route.clone(), credentials.clone(), 0).await {
                // A refused password or key is not tried again: that could lock the account.
                Err(error) if attempt < login.retries && error.is_before_login => {
                    tokio::time::sleep(Duration::from_secs((1 << attempt.min(5)) - 1)).await;
                    attempt += 1;
                }
                outcome => return outcome,
            }
        }
    }
}

async fn start_agent(
    connection: &Arc<Connection>,
    login: &Login,
    Agent { program, machine }: &Agent,
) -> std::result::Result<Started, launch::Error> {
    let script = || Script::for_agent(program, login.remote_tmp.as_deref()).only_on(machine);
    let start = async |script: Script| {
        launch::start(execute(connection, &script, program).await?, Some(program), None, START_LIMIT).await
    };
    match start(script()).await {
        Err(launch::Error::BadCopy(_)) => start(script().replacing()).await,
        outcome => outcome,
    }
}

/// Runs a script on a new channel.
async fn execute(connection: &Arc<Connection>, script: &Script, program: &Program) -> io::Result<Pipes> {
    let config = &connection.config;
    let opening = async {
        let channel = connection.handle.channel_open_session().await?;
        if config.forwarded_agent().is_some() {
            channel.agent_forward(false).await?;
        }
        let sent = |name: &str| config.all("sendenv").any(|pattern| hostwright_pyregex::fnmatch(pattern, name));
        let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let set = config.all("setenv").filter_map(|pair| pair.split_once('=')).map(|(k, v)| (k.into(), v.into()));
        for (name, value) in own.filter(|(name, _)| sent(name)).chain(set).collect::<Vec<(String, String)>>() {
            channel.set_env(false, name, value).await?;
        }
        channel.exec(false, launch::shell_command(&script.text())).await?;
        Ok::<_, russh::Error>(channel)
    };
    let channel = tokio::time::timeout(START_LIMIT, opening)
        .await?
        .map_err(|error| io::Error::other(format!("the server refused a session: {error}")))?;

    let (mut reading, writing) = channel.split();
    let stdin = Box::new(pacing::Paced::new(Box::pin(writing.make_writer()), connection.clone(), program.size));
    let (stdout_sender, stdout) = tokio::sync::mpsc::channel(16);
    let (mut stderr_sender, stderr) = tokio::io::duplex(STDERR_BACKLOG);
    tokio::spawn(async move {
        while let Some(Some(message)) = tokio::select! {
            message = reading.wait() => Some(message),
            () = stdout_sender.closed() => None,
        } {
            match message {
                ChannelMsg::Data { data } => {
                    let _ = stdout_sender.send(Ok::<_, io::Error>(data)).await;
                }
                ChannelMsg::ExtendedData { data, .. } => {
                    let _ = stderr_sender.write_all(&data).await;
                }
                ChannelMsg::Eof | ChannelMsg::Close => break,
                _ => {}
            }
        }
        let _ = writing.close().await;
    });
    Ok(Pipes { stdin, stdout: Box::new(StreamReader::new(ReceiverStream::new(stdout))), stderr: Box::new(stderr) })
}

/// Runs work that may wait for a person or a slow hash away from the I/O threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}
