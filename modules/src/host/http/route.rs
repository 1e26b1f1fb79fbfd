//! How a request reaches its server: directly, through a proxy or over a socket, and whom TLS trusts.

use std::fmt::Debug;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::CertifiedKey;
use ureq::config::Config;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, RustlsConnector, Transport,
};

use super::{Address, Request, login};
use crate::Context;
use crate::host::expand;

const TRUST_STORES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/// Only the server that the task named (`is_home`) is shown the client's certificate, or is behind its socket.
pub(super) fn agent(request: &Request, address: &Address, is_home: bool, context: &Context) -> io::Result<ureq::Agent> {
    let proxy = proxy_for(address, context).filter(|_| request.options.use_proxy.unwrap_or(true));
    let patience = Some(request.patience).filter(|patience| !patience.is_zero());
    let mut config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .max_redirects(0)
        .allow_non_standard_methods(true)
        .timeout_resolve(patience)
        .timeout_connect(patience)
        .timeout_per_read(patience)
        .timeout_per_write(patience);
    if address.is_secure() {
        config = config.tls_config(tls(request, is_home, context)?);
    }
    let via = match (request.socket.clone().filter(|_| is_home), proxy) {
        (Some(path), _) => Via::Socket(path),
        (None, None) => return Ok(config.build().new_agent()),
        (None, Some(proxy)) => {
            let proxy = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
            let parsed = Address::parse(&proxy).map_err(|error| io::Error::other(format!("the proxy: {error}")))?;
            if address.is_secure() || parsed.is_secure() {
                let tunnel = ureq::Proxy::new(&proxy).map_err(ureq::Error::into_io)?;
                return Ok(config.proxy(Some(tunnel)).build().new_agent());
            }
            Via::Proxy { proxy: parsed, origin: address.origin() }
        }
    };
    let connector = Detour { via, patience }.chain(RustlsConnector::default());
    Ok(ureq::Agent::with_parts(config.build(), connector, NoLookup))
}

fn setting(name: &str, context: &Context) -> Option<String> {
    let mut spellings = [name.to_owned(), name.to_uppercase()].into_iter();
    spellings.find_map(|name| expand::variable(&name, context.environment)).filter(|value| !value.is_empty())
}

fn proxy_for(address: &Address, context: &Context) -> Option<String> {
    let proxy = setting(if address.is_secure() { "https_proxy" } else { "http_proxy" }, context)?;
    (!is_exempt(address, &setting("no_proxy", context).unwrap_or_default())).then_some(proxy)
}

fn is_exempt(address: &Address, no_proxy: &str) -> bool {
    let host = address.host().to_ascii_lowercase();
    let bits = |text: &str| match text.parse().ok()? {
        IpAddr::V4(short) => Some((u128::from(short.to_bits()), 32_u32)),
        IpAddr::V6(long) => Some((long.to_bits(), 128)),
    };
    let is_in = |network: &str| {
        let (start, length) = network.split_once('/')?;
        let ((start, width), (own, own_width)) = (bits(start)?, bits(&host)?);
        Some(
            width == own_width && (start ^ own).checked_shr(width.checked_sub(length.parse().ok()?)?).unwrap_or(0) == 0,
        )
    };
    no_proxy.to_ascii_lowercase().split(',').map(|entry| entry.trim().trim_start_matches('.')).any(|entry| {
        let name = entry.strip_suffix(&format!(":{}", address.port())).unwrap_or(entry);
        name == "*" || name == host || host.ends_with(&format!(".{name}")) || is_in(entry) == Some(true)
    })
}

fn tls(request: &Request, is_home: bool, context: &Context) -> io::Result<TlsConfig> {
    let read = |path: &Path| {
        std::fs::read(path).map_err(|error| io::Error::other(format!("cannot read {}: {error}", path.display())))
    };
    let named = setting("SSL_CERT_FILE", context);
    let system = named.as_deref().into_iter().chain(TRUST_STORES).find_map(|path| std::fs::read(path).ok());
    let own = request.authorities.as_deref().map(read).transpose()?;
    let trusted: Vec<_> = system.iter().chain(&own).flat_map(|pem| certificates(pem)).collect();

    let options = &request.options;
    let client = options.client_cert.as_deref().filter(|_| is_home).map(|chain| {
        let [chain, key] =
            [chain, options.client_key.as_deref().unwrap_or(chain)].map(|path| expand::path(path, context.environment));
        identity(&certificates(&read(&chain)?), &read(&key)?).map_err(|why| {
            io::Error::other(format!("cannot use the certificate {} with {}: {why}", chain.display(), key.display()))
        })
    });
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider()))
        .root_certs(if trusted.is_empty() { RootCerts::WebPki } else { RootCerts::Specific(Arc::new(trusted)) })
        .client_cert(client.transpose()?)
        .disable_verification(!options.validate_certs.unwrap_or(true))
        .build())
}

#[allow(deprecated, reason = "the provider that rustls prefers would be a second cryptography library")]
fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// ureq panics at a pair that rustls will not take.
fn identity(chain: &[Certificate<'static>], key: &[u8]) -> Result<ClientCert, String> {
    let (Ok(secret), Ok(same)) = (PrivateKey::from_pem(key), PrivateKeyDer::from_pem_slice(key)) else {
        return Err("there is no unencrypted key".into());
    };
    let encoded = chain.iter().map(|one| one.der().to_vec().into()).collect();
    match CertifiedKey::from_der(encoded, same, &provider()) {
        Ok(_) => Ok(ClientCert::new_with_certs(chain, secret)),
        Err(error) => Err(format!("it must be an X.509 version 3 certificate in PEM, for that key ({error})")),
    }
}

fn certificates(pem: &[u8]) -> Vec<Certificate<'static>> {
    parse_pem(pem).filter_map(|item| if let Ok(PemItem::Certificate(one)) = item { Some(one) } else { None }).collect()
}

#[derive(Debug)]
enum Via {
    Socket(PathBuf),
    /// ureq would tunnel plain HTTP too, which most proxies refuse.
    Proxy {
        proxy: Address,
        origin: String,
    },
}

#[derive(Debug)]
struct Detour {
    via: Via,
    patience: Option<Duration>,
}

trait Stream: Read + Write + Debug + Send + Sync {}
impl<S: Read + Write + Debug + Send + Sync> Stream for S {}

#[derive(Debug)]
struct Line {
    stream: Box<dyn Stream>,
    buffers: LazyBuffers,
    /// For a proxy, until the request has begun: what goes before its path, and the header that logs in.
    additions: Option<(String, String)>,
}

impl Connector for Detour {
    type Out = Line;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<Line>, ureq::Error> {
        let (stream, additions): (Box<dyn Stream>, _) = match &self.via {
            Via::Socket(path) => {
                let stream = UnixStream::connect(path)?;
                stream.set_read_timeout(self.patience).and(stream.set_write_timeout(self.patience))?;
                (Box::new(stream), None)
            }
            Via::Proxy { proxy, origin } => {
                let mut stream = Err(io::ErrorKind::HostUnreachable.into());
                for to in (proxy.host(), proxy.port()).to_socket_addrs()? {
                    stream =
                        stream.or_else(|_| TcpStream::connect_timeout(&to, self.patience.unwrap_or(Duration::MAX)));
                }
                let stream = stream?;
                stream.set_read_timeout(self.patience).and(stream.set_write_timeout(self.patience))?;
                let header = |(user, password): &(String, String)| {
                    format!("Proxy-Authorization: {}\r\n", login::basic(user, password))
                };
                (Box::new(stream), Some((origin.clone(), proxy.credentials.as_ref().map(header).unwrap_or_default())))
            }
        };
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Line { stream, buffers, additions }))
    }
}

impl Transport for Line {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        let bytes = &self.buffers.output()[..amount];
        let Some((origin, header)) = self.additions.take() else { return Ok(self.stream.write_all(bytes)?) };
        let after = |wanted: u8| bytes.iter().position(|byte| *byte == wanted).map_or(amount, |index| index + 1);
        let (path, rest) = (after(b' ').min(after(b'\n')), after(b'\n'));
        let pieces = [&bytes[..path], origin.as_bytes(), &bytes[path..rest], header.as_bytes(), &bytes[rest..]];
        Ok(self.stream.write_all(&pieces.concat())?)
    }

    fn await_input(&mut self, _: NextTimeout) -> Result<bool, ureq::Error> {
        let amount = match self.stream.read(self.buffers.input_append_buf()) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(io::ErrorKind::TimedOut.into()),
            read => read,
        }?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// Each request gets a line of its own.
    fn is_open(&mut self) -> bool {
        false
    }
}

/// On a detour, this host need not know the server's name.
#[derive(Debug)]
struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(&self, _: &ureq::http::Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        addresses.push(SocketAddr::from(([0, 0, 0, 0], 0)));
        Ok(addresses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_names_ports_and_networks() {
        for (server, expected) in [
            ("A.example", true),
            ("x.a.example", true),
            ("xa.example", false),
            ("b:8080", true),
            ("b", false),
            ("10.233.4.1", true),
            ("10.234.0.1", false),
            ("[::1]", true),
        ] {
            let address = Address::parse(&format!("http://{server}/")).unwrap();
            assert_eq!(is_exempt(&address, ".a.example, b:8080,10.233.0.0/16,::1,,1.2.3.4/99"), expected, "{server}");
        }
    }
}
