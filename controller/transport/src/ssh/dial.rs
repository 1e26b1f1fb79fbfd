//! One authenticated SSH connection: directly, through jump hosts, or through a `ProxyCommand`.

use std::net::IpAddr;
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use nix::ifaddrs::getifaddrs;
use nix::sys::socket::SockaddrStorage;
use russh::client::{self, ChannelOpenHandle, Handle, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::keys::agent::AgentSessionBinding;
use russh::keys::agent::client::AgentClient;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::Command;
use tokio::time::timeout;

use super::config::Config;
use super::host_key::{self, Trust};
use super::known_hosts::KnownHosts;
use super::{Client, Credentials, algorithms, auth, blocking};
use crate::{Result, Unreachable, Warn, tcp};

const MOST_JUMPS: usize = 8;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A way to a host: what to tell `ssh -G`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Route {
    pub(super) program: String,
    pub(super) arguments: Vec<String>,
    pub(super) host: String,
}

pub(super) struct Connection {
    pub(super) handle: Handle<Peer>,
    pub(super) config: Arc<Config>,
    _jump: Option<Arc<Connection>>,
}

/// Answers what the server sends unasked.
pub(super) struct Peer {
    config: Arc<Config>,
    known: Arc<KnownHosts>,
    check: Arc<Mutex<Check>>,
    /// Set when the handshake is over.
    session: Arc<OnceLock<AgentSessionBinding>>,
    warn: Warn,
}

/// How far the check of the server's key has come.
#[derive(Clone)]
enum Check {
    NoKeyYet,
    Deciding,
    Decided(Result<Trust>),
}

impl Peer {
    fn record(&self, check: Check) {
        *self.check.lock().unwrap_or_else(PoisonError::into_inner) = check;
    }
}

fn progress(check: &Mutex<Check>) -> Check {
    check.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn owned(offered: &PublicKeyOrCertificate) -> PublicKeyOrCertificate {
    match offered {
        PublicKeyOrCertificate::PublicKey { key, .. } => key.clone().into(),
        PublicKeyOrCertificate::Certificate(certificate) => certificate.clone().into(),
    }
}

impl client::Handler for Peer {
    type Error = russh::Error;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> std::result::Result<bool, Self::Error> {
        self.record(Check::Deciding);
        let (config, known, key, warn) = (self.config.clone(), self.known.clone(), owned(key), self.warn.clone());
        let trust = blocking(move || host_key::check(&config, &known, &key, &warn)).await;
        let accepted = trust.is_ok();
        self.record(Check::Decided(trust));
        Ok(accepted)
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: russh::Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> std::result::Result<(), Self::Error> {
        let trusted = matches!(progress(&self.check), Check::Decided(Ok(Trust::Full)));
        if let Some(socket) = self.config.forwarded_agent().filter(|_| trusted)
            && let Some(session) = self.session.get()
            && let Ok(mut agent) = AgentClient::connect_uds(socket).await
        {
            // Otherwise ssh-agent takes the host for a local program, and ignores where its keys may be forwarded.
            let _ = agent.bind_session(session, true).await;
            let mut agent = agent.into_inner();
            reply.accept().await;
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await });
        }
        Ok(())
    }
}

impl Client {
    pub(super) fn dial(
        self: &Arc<Self>,
        route: Route,
        credentials: Credentials,
        depth: usize,
    ) -> BoxFuture<'static, Result<Arc<Connection>>> {
        let client = self.clone();
        async move {
            let config = Arc::new(Config::resolve(&route.program, &route.arguments, &route.host).await?);
            let built_in =
                if config.may_choose_algorithms { client.built_in(&route.program).await? } else { config.clone() };
            let reach_jump_host = async || match config.get("proxyjump") {
                Some(hops) => client.jump_host(&route, hops, &credentials, depth).await.map(Some),
                None => Ok(None),
            };
            let mut jump = reach_jump_host().await?;
            let _turn = match config.get("proxycommand") {
                Some(_) => client.proxy_turns.acquire().await.ok(),
                None => None,
            };
            let mut shaken = client.shake_hands(&config, &built_in, jump.as_deref()).await;
            // That a jump host was reset shows only when its connection is next used.
            if shaken.is_err() && jump.as_ref().is_some_and(|jump| jump.handle.is_closed()) {
                jump = reach_jump_host().await?;
                shaken = client.shake_hands(&config, &built_in, jump.as_deref()).await;
            }
            let (mut handle, trust) = shaken?;
            auth::log_in(&mut handle, &config, &credentials, trust, &client.keyring).await?;
            Ok(Arc::new(Connection { handle, config, _jump: jump }))
        }
        .boxed()
    }

    async fn built_in(&self, program: &String) -> Result<Arc<Config>> {
        let ask = || {
            let program = program.clone();
            async move { Ok(Arc::new(Config::built_in(&program).await)) }.boxed()
        };
        self.built_in.get(&tokio::runtime::Handle::current(), program, ask).await
    }

    /// The last of `hops`, reached through the others. Like OpenSSH, it takes no option from the target's command
    /// line but `-F`, and not its password.
    async fn jump_host(
        self: &Arc<Self>,
        target: &Route,
        hops: &str,
        credentials: &Credentials,
        depth: usize,
    ) -> Result<Arc<Connection>> {
        let (earlier, last) = hops.rsplit_once(',').map_or((None, hops), |(earlier, last)| (Some(earlier), last));
        let config_file = target.arguments.windows(2).filter(|pair| pair[0] == "-F").flatten();
        let joined_config_file = target.arguments.iter().filter(|word| word.len() > 2 && word.starts_with("-F"));
        let mut arguments: Vec<String> = config_file.chain(joined_config_file).cloned().collect();
        arguments.extend(earlier.into_iter().flat_map(|earlier| ["-J".to_owned(), earlier.to_owned()]));
        let host = format!("ssh://{}", last.trim_start_matches("ssh://"));
        let route = Route { program: target.program.clone(), arguments, host };
        if depth >= MOST_JUMPS {
            return Err(Unreachable::new(format!("more than {MOST_JUMPS} jump hosts: is {last} its own ProxyJump?")));
        }
        let credentials = Credentials { passphrase: credentials.passphrase.clone(), ..Credentials::default() };
        let connect = || self.dial(route.clone(), credentials, depth + 1);
        let attempt = self.jump_hosts.get(&tokio::runtime::Handle::current(), &(route.clone(), depth), connect);
        attempt.await.map_err(|error| Unreachable { cause: format!("jump host {last}: {error}"), ..error })
    }

    async fn shake_hands(
        &self,
        config: &Arc<Config>,
        built_in: &Config,
        jump: Option<&Connection>,
    ) -> Result<(Handle<Peer>, Trust)> {
        let (host, port, limit) = (config.hostname(), config.port(), config.timeout());
        let failed =
            |cause: String| Unreachable::before_login(format!("cannot connect to {host} port {port}: {cause}"));
        let timed_out = || format!("timed out after {} s", limit.as_secs());
        let known = Arc::new(host_key::load(config)?);
        let (stream, proxy_errors) = timeout(limit, open_stream(config, jump))
            .await
            .map_err(|_| failed(timed_out()))?
            .map_err(|error| failed(error.to_string()))?;

        let (keepalive_interval, keepalive_max) = config.keepalive();
        let (preferred, gex) = (algorithms::to_offer(config, built_in, &known), algorithms::group_sizes());
        let settings =
            Arc::new(client::Config { preferred, gex, keepalive_interval, keepalive_max, ..Default::default() });
        let (check, session) = (Arc::new(Mutex::new(Check::NoKeyYet)), Arc::new(OnceLock::new()));
        let peer = Peer {
            config: config.clone(),
            known,
            check: check.clone(),
            session: session.clone(),
            warn: self.warn.clone(),
        };
        let mut handshake = Box::pin(client::connect_stream(settings, stream, peer));
        let outcome = loop {
            match timeout(limit, &mut handshake).await {
                Ok(Err(russh::Error::NoCommonAlgo { kind, ours, theirs })) => {
                    break Err(algorithms::explain_mismatch(&kind, &ours, &theirs));
                }
                Ok(outcome) => break outcome.map_err(|error| error.to_string()),
                // The user may be reading a fingerprint.
                Err(_) if matches!(progress(&check), Check::Deciding) => {}
                Err(_) => break Err(format!("{} waiting for the SSH server", timed_out())),
            }
        };
        drop(handshake);
        match (outcome, progress(&check)) {
            (_, Check::Decided(Err(refusal))) => Err(refusal),
            (Ok(handle), Check::Decided(Ok(trust))) => {
                if let Some(binding) = handle.agent_session_binding() {
                    let _ = session.set(binding.clone());
                }
                Ok((handle, trust))
            }
            (Ok(_), _) => Err(failed("the server showed no host key".to_owned())),
            (Err(cause), _) => Err(failed(match proxy_errors {
                Some(errors) => {
                    let said = timeout(std::time::Duration::from_secs(1), errors).await;
                    format!(
                        "{cause} (ProxyCommand: {})",
                        said.ok().and_then(|said| said.ok()).unwrap_or_default().trim()
                    )
                }
                None => cause,
            })),
        }
    }
}

type ProxyErrors = tokio::task::JoinHandle<String>;

async fn open_stream(
    config: &Config,
    jump: Option<&Connection>,
) -> std::io::Result<(Box<dyn Stream>, Option<ProxyErrors>)> {
    if let Some(jump) = jump {
        let channel = jump.handle.channel_open_direct_tcpip(config.hostname(), config.port().into(), "127.0.0.1", 0);
        let channel = channel.await.map_err(|error| std::io::Error::other(format!("from the jump host: {error}")))?;
        return Ok((Box::new(channel.into_stream()), None));
    }
    if let Some(command) = config.get("proxycommand") {
        let mut child = Command::new("/bin/sh")
            .args(["-c", &format!("exec {}", config.expand(command))])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let hostwright_agent::launch::Pipes { stdin, stdout, mut stderr } =
            hostwright_agent::launch::Pipes::of(&mut child)?;
        let errors = tokio::spawn(async move {
            let mut said = Vec::new();
            let _ = (&mut stderr).take(2000).read_to_end(&mut said).await;
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            String::from_utf8_lossy(&said).into_owned()
        });
        return Ok((Box::new(tokio::io::join(stdout, stdin)), Some(errors)));
    }
    let family = config.get("addressfamily");
    let addresses: Vec<_> = tokio::net::lookup_host((config.hostname(), config.port()))
        .await?
        .filter(|address| family != Some(if address.is_ipv4() { "inet6" } else { "inet" }))
        .collect();
    let sources = source_addresses(config).await?;
    Ok((Box::new(tcp::connect(addresses, sources.as_deref()).await?), None))
}

/// Those of `BindAddress`, or else of `BindInterface`.
async fn source_addresses(config: &Config) -> std::io::Result<Option<Vec<IpAddr>>> {
    if let Some(name) = config.get("bindaddress") {
        let found = tokio::net::lookup_host((name, 0)).await;
        let found = found.map_err(|error| std::io::Error::other(format!("BindAddress {name}: {error}")))?;
        return Ok(Some(found.map(|address| address.ip()).collect()));
    }
    let Some(interface) = config.get("bindinterface") else { return Ok(None) };
    let own = getifaddrs()?.filter(|entry| entry.interface_name == interface).filter_map(|entry| entry.address);
    let ip = |address: SockaddrStorage| match address.as_sockaddr_in() {
        Some(v4) => Some(IpAddr::from(v4.ip())),
        None => address.as_sockaddr_in6().map(|v6| v6.ip()).filter(|ip| !ip.is_unicast_link_local()).map(IpAddr::from),
    };
    Ok(Some(own.filter_map(ip).collect()))
}
