//! The transports that ureq lacks: a Unix socket, and plain HTTP through a proxy.

use std::fmt::Debug;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use ureq::config::Config;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport};

use crate::{Address, login};

#[derive(Debug)]
pub(crate) enum Via {
    Socket(PathBuf),
    /// ureq would tunnel plain HTTP too, which most proxies refuse.
    Proxy {
        proxy: Address,
        origin: String,
    },
}

#[derive(Debug)]
pub(crate) struct PlainConnector {
    pub(crate) via: Via,
    pub(crate) timeout: Option<Duration>,
}

trait Stream: Read + Write + Debug + Send + Sync {}
impl<S: Read + Write + Debug + Send + Sync> Stream for S {}

#[derive(Debug)]
pub(crate) struct PlainTransport {
    stream: Box<dyn Stream>,
    buffers: LazyBuffers,
    /// For a proxy, until the request has begun: what goes before its path, and the header that logs in.
    additions: Option<(String, String)>,
}

impl Connector for PlainConnector {
    type Out = PlainTransport;

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<PlainTransport>, ureq::Error> {
        let (stream, additions): (Box<dyn Stream>, _) = match &self.via {
            Via::Socket(path) => {
                let stream = UnixStream::connect(path)?;
                stream.set_read_timeout(self.timeout).and(stream.set_write_timeout(self.timeout))?;
                (Box::new(stream), None)
            }
            Via::Proxy { proxy, origin } => {
                let mut stream = Err(io::ErrorKind::HostUnreachable.into());
                for to in (proxy.host(), proxy.port()).to_socket_addrs()? {
                    stream = stream.or_else(|_| TcpStream::connect_timeout(&to, self.timeout.unwrap_or(Duration::MAX)));
                }
                let stream = stream?;
                stream.set_read_timeout(self.timeout).and(stream.set_write_timeout(self.timeout))?;
                let header = |(user, password): &(String, String)| {
                    format!("Proxy-Authorization: {}\r\n", login::basic(user, password))
                };
                (Box::new(stream), Some((origin.clone(), proxy.credentials.as_ref().map(header).unwrap_or_default())))
            }
        };
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(PlainTransport { stream, buffers, additions }))
    }
}

impl Transport for PlainTransport {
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

    /// Each request gets a connection of its own.
    fn is_open(&mut self) -> bool {
        false
    }
}

/// Through a socket or a proxy, this host need not know the server's name.
#[derive(Debug)]
pub(crate) struct NoLookup;

impl Resolver for NoLookup {
    fn resolve(&self, _: &ureq::http::Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let mut addresses = self.empty();
        addresses.push(SocketAddr::from(([0, 0, 0, 0], 0)));
        Ok(addresses)
    }
}
