//! The open port. A caller that TLS has verified gets an agent of its own, and nobody else gets a byte through.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::server::TlsStream;
use tokio_rustls::{TlsAcceptor, rustls};

use super::handshakes::{Handshakes, Place};
use super::{bundle, child, trust};

const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
const GOODBYE_LIMIT: Duration = Duration::from_secs(2);
const BACKLOG: u32 = 1024;
/// journald drops a noisy service's lines, and that would include the healer's.
const REFUSALS_LOGGED_A_MINUTE: u32 = 20;

pub(super) struct Listener {
    socket: TcpListener,
    gate: Arc<Gate>,
}

struct Gate {
    tls: TlsAcceptor,
    /// When this minute began, and how many callers it has refused.
    refusals: Mutex<(Instant, u32)>,
}

impl Listener {
    pub(super) fn open(port: u16) -> io::Result<Self> {
        let open = || {
            let tls = Arc::new(trust::server_config()?).into();
            Ok(Self { socket: bind(port)?, gate: Arc::new(Gate { tls, refusals: Mutex::new((Instant::now(), 0)) }) })
        };
        open().map_err(|error: io::Error| io::Error::other(format!("cannot listen on port {port}: {error}")))
    }

    pub(super) async fn serve(self) -> Infallible {
        let mut handshakes = Handshakes::default();
        loop {
            match self.socket.accept().await {
                Ok((stream, caller)) => {
                    let caller = SocketAddr::new(caller.ip().to_canonical(), caller.port());
                    tokio::spawn(self.gate.clone().receive(stream, caller, handshakes.admit(caller.ip())));
                    // Lets a displaced handshake close its socket before the next is opened.
                    tokio::task::yield_now().await;
                }
                // Out of descriptors or memory, for now.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

/// On every address, of both families unless the kernel has no IPv6.
fn bind(port: u16) -> io::Result<TcpListener> {
    let (socket, address) = match TcpSocket::new_v6() {
        Ok(socket) => {
            setsockopt(&socket, sockopt::Ipv6V6Only, &false)?;
            (socket, Ipv6Addr::UNSPECIFIED.into())
        }
        Err(_) => (TcpSocket::new_v4()?, Ipv4Addr::UNSPECIFIED.into()),
    };
    socket.set_reuseaddr(true)?;
    socket.bind(SocketAddr::new(address, port))?;
    socket.listen(BACKLOG)
}

impl Gate {
    async fn receive(self: Arc<Self>, stream: TcpStream, caller: SocketAddr, place: Place) {
        let _ = stream.set_nodelay(true);
        let handshake = tokio::select! {
            handshake = self.tls.accept(stream) => handshake,
            () = tokio::time::sleep(HANDSHAKE_LIMIT) => return,
            _ = place => return,
        };
        match handshake {
            Ok(stream) => {
                let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
                let Some(Ok(id)) = certificate.map(|certificate| bundle::key_id(certificate)) else { return };
                tracing::info!("let in {caller} with the credential {id}");
                if let Err(error) = relay(stream, &id).await {
                    tracing::error!("cannot start an agent for {caller}: {error}");
                }
            }
            Err(error) => self.log_refusal(caller, &error),
        }
    }

    /// Port scans and other junk are not worth a line.
    fn log_refusal(&self, caller: SocketAddr, error: &io::Error) {
        let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
        if let Some(rustls::Error::InvalidCertificate(_) | rustls::Error::NoCertificatesPresented) = cause {
            let (since, count) = &mut *self.refusals.lock().unwrap_or_else(PoisonError::into_inner);
            if since.elapsed() > Duration::from_secs(60) {
                (*since, *count) = (Instant::now(), 0);
            }
            if *count < REFUSALS_LOGGED_A_MINUTE {
                *count += 1;
                tracing::warn!("refused {caller}: {error}");
            }
        }
    }
}

async fn relay(mut stream: TlsStream<TcpStream>, credential: &str) -> io::Result<()> {
    let mut command = child::command(crate::SERVE_ARGUMENT)?;
    let mut agent = command.args(["--credential", credential]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    if let Some((mut input, mut output)) = agent.stdin.take().zip(agent.stdout.take()) {
        let (mut from_caller, mut to_caller) = tokio::io::split(&mut stream);
        tokio::select! {
            _ = tokio::io::copy(&mut from_caller, &mut input) => {}
            _ = tokio::io::copy(&mut output, &mut to_caller) => {}
        }
    }
    let _ = timeout(GOODBYE_LIMIT, stream.shutdown()).await;
    drop(stream);
    agent.wait().await.map(drop)
}
