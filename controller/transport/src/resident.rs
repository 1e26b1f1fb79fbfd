//! The `agent` transport: TLS to an enrolled host's own port, with a certificate on each side.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use hostwright_agent::launch::{self, Output, Pipes, Started, Tail};
use hostwright_pki::{self as pki, Credential, DAY};
use jiff::Timestamp;
use tokio::io::{AsyncRead, ReadBuf, empty, sink};
use tokio::net::lookup_host;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{self, AlertDescription, CertificateError};

use super::{Link, Result, Unreachable, Warn, tcp};

const START_LIMIT: Duration = Duration::from_secs(60);
const WARNING_DAYS: u32 = 30;

/// How to reach one resident agent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Resident {
    /// The inventory name that its certificate must be for.
    pub name: String,
    pub host: String,
    pub port: u16,
    /// For the TCP connection, and again for the handshake.
    pub timeout: Duration,
    pub credential: PathBuf,
}

/// Each file is read once, since a fleet shares one.
fn credential(file: &Path) -> Result<Arc<Credential>> {
    static LOADED: Mutex<BTreeMap<PathBuf, Arc<Credential>>> = Mutex::new(BTreeMap::new());
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = loaded.get(file) {
        return Ok(known.clone());
    }
    let credential = Arc::new(Credential::load(file).map_err(|error| Unreachable::new(with_hint(&error)))?);
    loaded.insert(file.into(), credential.clone());
    Ok(credential)
}

pub(super) async fn connect(resident: &Resident, warn: &Warn) -> Result<Link> {
    let Resident { name, host, port, timeout: limit, credential: file } = resident;
    let credential = credential(file)?;
    let now = Timestamp::now();
    if (now..now + DAY * WARNING_DAYS).contains(&credential.expires) {
        let (file, date) = (file.display(), pki::date(credential.expires));
        warn(format!("the credential {file} expires on {date}: get another with `hostwright pki issue`"));
    }

    let connecting = async { tcp::connect(lookup_host((host.as_str(), *port)).await?.collect(), None).await };
    let stream = within(*limit, connecting).await.map_err(|error| {
        Unreachable::new(format!(
            "cannot connect to {host} port {port}: {error}; the host must be enrolled, with that port open to this machine"
        ))
    })?;
    let refused = |error: io::Error| {
        let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
        let cause = cause.and_then(|cause| explain(cause, name, &credential));
        Unreachable::new(format!(
            "{host} port {port} {}",
            cause.unwrap_or_else(|| format!("failed the handshake: {error}"))
        ))
    };
    let expected = ServerName::try_from(pki::server_name(name)).map_err(|error| Unreachable::new(error.to_string()))?;
    let handshake = TlsConnector::from(credential.tls.clone()).connect(expected, stream);
    let (stdout, stdin) = tokio::io::split(within(*limit, handshake).await.map_err(refused)?);

    // Nothing but the agent reads what we send, so the greeting need not wait a round trip for it to be ready.
    let (ready, output) = oneshot::channel();
    let starting = async move {
        let pipes = Pipes { stdin: Box::new(sink()), stdout: Box::new(stdout), stderr: Box::new(empty()) };
        launch::start(pipes, None, None, START_LIMIT).await.map(|started| drop(ready.send(started.output)))
    };
    let (input, output) = (Box::new(stdin), Box::new(WhenReady::Waiting(output)));
    let early = Started { input, output, stderr: Tail::default(), is_substitute: false, was_uploaded: false };
    let (started, link) = tokio::join!(starting, Link::open(early, ()));
    // In TLS 1.3 the host's verdict on our certificate comes with the first read.
    started.map_err(|error| match error {
        launch::Error::Io(error) => refused(error),
        other => Unreachable::new(format!("{other}; see `journalctl -u hostwright-agent` on the host")),
    })?;
    link
}

/// An agent's output, from where it has said that it is ready.
enum WhenReady {
    Waiting(oneshot::Receiver<Output>),
    Ready(Output),
}

impl AsyncRead for WhenReady {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        loop {
            match &mut *self {
                Self::Ready(output) => return Pin::new(output).poll_read(task, buffer),
                Self::Waiting(output) => {
                    *self = Self::Ready(ready!(Pin::new(output).poll(task)).unwrap_or_else(|_| Box::new(empty())));
                }
            }
        }
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(limit, work).await.unwrap_or_else(|_| Err(io::Error::other(format!("no answer in {} s", limit.as_secs()))))
}

fn with_hint(error: &hostwright_lang::Error) -> String {
    error.help().map_or_else(|| error.to_string(), |help| format!("{error}; {help}"))
}

/// What the other end did, and what to try.
fn explain(error: &rustls::Error, name: &str, credential: &Credential) -> Option<String> {
    use AlertDescription as Alert;
    use CertificateError::*;
    Some(match error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            NotValidForName | NotValidForNameContext { .. } => {
                format!("answers under another host's name than '{name}': check ansible_host")
            }
            UnknownIssuer | BadSignature => {
                "has a certificate from another authority than this credential's: check HOSTWRIGHT_IDENTITY".into()
            }
            Expired | ExpiredContext { .. } => "has an expired certificate: renew it with `hostwright enroll`".into(),
            NotValidYet | NotValidYetContext { .. } => {
                "has a certificate that is not valid yet: check this machine's clock".into()
            }
            _ => return None,
        },
        rustls::Error::AlertReceived(alert) => {
            let cause = match alert {
                Alert::CertificateRevoked => "it is revoked".into(),
                Alert::CertificateExpired if credential.expires < Timestamp::now() => {
                    format!("it expired on {}; get another with `hostwright pki issue`", pki::date(credential.expires))
                }
                Alert::CertificateExpired => "it is not valid by the host's clock, which may be wrong".into(),
                Alert::UnknownCA | Alert::DecryptError => "another authority issued it".into(),
                Alert::UnsupportedCertificate => "it is not a controller's".into(),
                _ => return None,
            };
            format!("refused the credential: {cause}")
        }
        _ => return None,
    })
}
