//! A task's HTTP options, as a request of the shared client.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use hostwright_web::{self as web, Authorities, Client, Login, Proxy, Settings, Trust};
use proto::uri::Redirects;

pub use hostwright_web::{Address, Body, Response};

#[derive(Default)]
pub struct Request<'a> {
    pub method: &'a str,
    pub options: proto::HttpOptions,
    pub body: Option<Body<'a>>,
    /// How long the server may stay silent.
    pub patience: Duration,
    pub redirects: Redirects,
    /// Trusted beside the host's own.
    pub authorities: Option<PathBuf>,
    pub socket: Option<PathBuf>,
}

impl Request<'_> {
    /// Adds a header unless the playbook has given it.
    pub fn suggest(&mut self, name: &str, value: &str) {
        if !self.options.headers.keys().any(|given| given.eq_ignore_ascii_case(name)) {
            self.options.headers.insert(name.into(), value.into());
        }
    }

    /// Asks for an answer only if it is newer than a file of this time, or with none for one that no cache gave.
    pub(crate) fn newer_than(&mut self, modified: Option<i64>) {
        match modified.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()) {
            Some(time) => self.suggest("If-Modified-Since", &time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()),
            None => self.suggest("Cache-Control", "no-cache"),
        }
    }

    pub fn send(&self, url: &str, context: &Context) -> io::Result<Response> {
        let options = &self.options;
        if options.use_gssapi() {
            return Err(io::Error::other("use_gssapi is not supported"));
        }
        let address = Address::parse(url)?;
        let agent = options.http_agent.as_deref().map(|name| ("user-agent", name));
        let request = web::Request {
            method: self.method,
            headers: agent.into_iter().chain(options.headers.iter().map(|(name, value)| (&**name, &**value))).collect(),
            unredirected: &options.unredirected_headers,
            login: self.login(&address, context),
            body: self.body,
            redirects: match self.redirects {
                Redirects::Unspecified | Redirects::Safe => web::Redirects::Safe,
                Redirects::Urllib2 => web::Redirects::Urllib2,
                Redirects::All => web::Redirects::All,
                Redirects::None => web::Redirects::None,
            },
            keeps_compression: options.decompress == Some(false),
        };
        request.send(&Client::new(self.settings(context)), &address)
    }

    fn settings(&self, context: &Context) -> Settings {
        let (options, path) = (&self.options, |given| expand::path(given, context.environment));
        let identity = options.client_cert.as_deref();
        Settings {
            environment: context.environment.clone(),
            proxy: if options.use_proxy == Some(false) { Proxy::None } else { Proxy::FromEnvironment },
            trust: Trust {
                is_insecure: options.validate_certs == Some(false),
                authorities: self.authorities.clone().map_or(Authorities::Usual, Authorities::Also),
                identity: identity.map(|chain| (path(chain), path(options.client_key.as_deref().unwrap_or(chain)))),
            },
            timeout: self.patience,
            socket: self.socket.clone(),
        }
    }

    fn login(&self, address: &Address, context: &Context) -> Option<Login> {
        let (options, is_preemptive) = (&self.options, self.options.force_basic_auth());
        if !options.url_username().is_empty() {
            return Some(Login {
                user: options.url_username().into(),
                password: options.url_password().into(),
                is_preemptive,
            });
        } else if address.credentials.is_some() || !options.use_netrc() {
            return Login::in_address(address, is_preemptive);
        }
        let file = expand::variable("NETRC", context.environment).unwrap_or_else(|| "~/.netrc".into());
        Login::in_netrc(&std::fs::read_to_string(expand::path(&file, context.environment)).ok()?, address.host())
    }
}
