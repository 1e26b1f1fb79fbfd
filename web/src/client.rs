//! One exchange with a server: directly, through a proxy or over a socket.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ureq::http::{self, HeaderMap};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};

use crate::connector::{NoLookup, PlainConnector, Via};
use crate::tls::TlsConnector;
use crate::{Address, Environment, Proxy, Trust};

#[derive(Clone, Default, PartialEq)]
pub struct Settings {
    pub environment: Environment,
    pub proxy: Proxy,
    pub trust: Trust,
    /// How long a server may stay silent. Zero is for ever.
    pub timeout: Duration,
    pub socket: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Bytes(&'a [u8]),
    File(&'a File),
}

/// It keeps its connections open for the next request.
pub struct Client {
    settings: Settings,
    /// By origin, and whether the user meant that one.
    agents: Mutex<BTreeMap<(String, bool), ureq::Agent>>,
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        Self { settings, agents: Mutex::default() }
    }

    /// Only the server that the user meant (`is_intended`) is shown the client's certificate, or is behind its socket.
    pub fn exchange(
        &self,
        method: &str,
        address: &Address,
        headers: HeaderMap,
        body: Option<Body>,
        is_intended: bool,
    ) -> io::Result<http::Response<ureq::Body>> {
        let agent = self.agent(address, is_intended)?;
        let mut request = http::Request::builder().method(method).uri(address.uri.clone());
        if let Some(own) = request.headers_mut() {
            *own = headers;
        }
        let sent = match body {
            Some(Body::File(mut file)) => {
                file.rewind()?;
                request.body(file).map(|request| agent.run(request))
            }
            Some(Body::Bytes(bytes)) => request.body(bytes).map(|request| agent.run(request)),
            None if ["POST", "PUT", "PATCH"].contains(&method) => {
                request.body(&b""[..]).map(|request| agent.run(request))
            }
            None => request.body(()).map(|request| agent.run(request)),
        };
        sent.map_err(io::Error::other)?.map_err(|error| match error {
            ureq::Error::Timeout(_) => io::Error::new(io::ErrorKind::TimedOut, error),
            other => other.into_io(),
        })
    }

    fn agent(&self, address: &Address, is_intended: bool) -> io::Result<ureq::Agent> {
        let mut agents = self.agents.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (address.origin(), is_intended);
        if let Some(agent) = agents.get(&key) {
            return Ok(agent.clone());
        }
        let agent = self.new_agent(address, is_intended)?;
        agents.insert(key, agent.clone());
        Ok(agent)
    }

    fn new_agent(&self, address: &Address, is_intended: bool) -> io::Result<ureq::Agent> {
        let Settings { environment, proxy, trust, timeout, socket } = &self.settings;
        let socket = socket.clone().filter(|_| is_intended);
        let proxy = proxy.for_server(address, environment).filter(|_| socket.is_none());
        let parsed = proxy.as_deref().map(Address::parse).transpose();
        let parsed = parsed.map_err(|error| io::Error::other(format!("the proxy: {error}")))?;
        let has_tls = address.is_secure() || parsed.as_ref().is_some_and(Address::is_secure);
        let tls = TlsConnector(if has_tls { Some(Arc::new(trust.config(is_intended, environment)?)) } else { None });

        let timeout = Some(*timeout).filter(|timeout| !timeout.is_zero());
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .max_redirects(0)
            .allow_non_standard_methods(true)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout);
        let via = match (socket, parsed) {
            (Some(path), _) => Via::Socket(path),
            (None, Some(proxy)) if !has_tls => Via::Proxy { proxy, origin: address.origin() },
            (None, _) => {
                let tunnel = proxy.as_deref().map(ureq::Proxy::new).transpose().map_err(ureq::Error::into_io)?;
                let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default()).chain(tls);
                return Ok(ureq::Agent::with_parts(
                    config.proxy(tunnel).build(),
                    connector,
                    DefaultResolver::default(),
                ));
            }
        };
        Ok(ureq::Agent::with_parts(config.build(), PlainConnector { via, timeout }.chain(tls), NoLookup))
    }
}
