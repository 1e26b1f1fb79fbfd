//! Which Galaxy servers are asked, in which order, and with which login.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use hostwright_common::config::Config;
use hostwright_common::paths;
use hostwright_lang::{Error, Result, Value};
use hostwright_screen::Screen;

use super::is_web;
use super::server::{Access, Server};

const PUBLIC_SERVER: &str = "https://galaxy.ansible.com";

/// What the command line says.
pub(crate) struct ServerOptions {
    /// The name or address of the only server to ask.
    pub server: Option<String>,
    pub token: Option<String>,
    pub timeout: Option<Duration>,
    pub ignore_certs: bool,
}

pub(crate) struct Servers {
    /// In the order in which they are asked.
    pub(super) listed: Vec<Rc<Server>>,
    configured: Vec<Access>,
    /// With the general settings, and no login.
    anonymous: Access,
}

impl Servers {
    pub(crate) fn new(config: &Config, options: &ServerOptions, screen: &Screen) -> Result<Servers> {
        let setting = |variable: &str, key: &str| {
            let value = std::env::var(format!("ANSIBLE_GALAXY_{variable}").to_uppercase()).ok();
            value.or_else(|| config.of_plugin(&key.to_lowercase()).map(str::to_owned)).filter(|value| !value.is_empty())
        };
        let flag = |value: Option<String>| Value::from(value?).to_bool();
        let seconds = |value: Option<String>| match value {
            Some(text) if options.timeout.is_none() => match text.parse::<u32>() {
                Ok(count) => Ok(Some(Duration::from_secs(count.into()))),
                Err(_) => Err(Error::new(format!("a Galaxy server's timeout must be a whole number, not '{text}'"))),
            },
            _ => Ok(options.timeout),
        };
        let anonymous = Access {
            name: String::new(),
            url: setting("SERVER", "galaxy.server").unwrap_or_else(|| PUBLIC_SERVER.into()),
            authorization: None,
            needs_single_sign_on: false,
            verify: !options.ignore_certs && flag(setting("IGNORE", "galaxy.ignore_certs")) != Some(true),
            timeout: seconds(setting("SERVER_TIMEOUT", "galaxy.server_timeout"))?.unwrap_or(Duration::from_secs(60)),
        };
        let mut configured = Vec::new();
        let names = setting("SERVER_LIST", "galaxy.server_list").unwrap_or_default();
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let own = |key| setting(&format!("SERVER_{name}_{key}"), &format!("galaxy_server.{name}.{key}"));
            ["token", "password"].into_iter().filter_map(own).for_each(|secret| screen.hide(&secret));
            let basic = own("username").map(|user| hostwright_web::basic(&user, &own("password").unwrap_or_default()));
            configured.push(Access {
                name: name.to_owned(),
                url: own("url").ok_or_else(|| Error::new(format!("[galaxy_server.{name}] has no url")))?,
                authorization: basic.or(own("token").map(|token| format!("Token {token}"))),
                needs_single_sign_on: own("auth_url").is_some(),
                verify: !options.ignore_certs && flag(own("validate_certs")).unwrap_or(anonymous.verify),
                timeout: seconds(own("timeout"))?.unwrap_or(anonymous.timeout),
            });
        }
        let mut servers = Servers { listed: Vec::new(), configured, anonymous };
        let mut listed = match &options.server {
            Some(chosen) => vec![servers.access_to(chosen)?],
            None if servers.configured.is_empty() => vec![servers.anonymous.clone()],
            None => servers.configured.clone(),
        };
        if let Some(token) = &options.token {
            screen.hide(token);
            match &mut listed[..] {
                [only] => only.authorization = Some(format!("Token {token}")),
                _ => {
                    let warning = Error::new("--token is passed over, since it is not known which server it is for");
                    screen.warn(&warning.hint("name that server with --server"));
                }
            }
        }
        servers.listed = listed.into_iter().map(|access| Rc::new(Server::new(access))).collect();
        Ok(servers)
    }

    fn access_to(&self, given: &str) -> Result<Access> {
        let other = || is_web(given).then(|| Access { url: given.to_owned(), ..self.anonymous.clone() });
        let found = self.configured.iter().find(|access| access.answers_to(given)).cloned().or_else(other);
        found.ok_or_else(|| Error::new(format!("'{given}' is neither an address nor a name in server_list")))
    }

    pub(super) fn named(&self, given: &str) -> Result<Rc<Server>> {
        match self.listed.iter().find(|server| server.access.answers_to(given)) {
            Some(server) => Ok(server.clone()),
            None => Ok(Rc::new(Server::new(self.access_to(given)?))),
        }
    }

    pub(super) fn verifies(&self) -> bool {
        self.anonymous.verify
    }

    /// An archive as a file: its own, or one that is downloaded into `scratch`.
    pub(super) fn fetch(&self, source: &str, scratch: &Path) -> Result<PathBuf> {
        match is_web(source) {
            true => Server::new(self.anonymous.clone()).download(source, scratch),
            false => Ok(paths::expand(source.trim_start_matches("file://"))),
        }
    }
}

/// The first of these servers for which `ask` finds something.
///
/// One that fails is passed over with a warning, and is the error if no other has the thing. One that refuses the login
/// ends the search: that will not pass, and a later server may have a stranger's work under the same name.
pub(super) fn first_with<T>(
    servers: &[Rc<Server>],
    screen: &Screen,
    ask: impl Fn(&Server) -> Result<Option<T>>,
) -> Result<Option<(Rc<Server>, T)>> {
    let mut first_failure = None;
    for (index, server) in servers.iter().enumerate() {
        let is_last = index + 1 == servers.len();
        let answer = match server.failure.get() {
            Some(failure) if !is_last => Err(failure.clone()),
            _ => ask(server),
        };
        match answer {
            Ok(Some(found)) => return Ok(Some((server.clone(), found))),
            Ok(None) => {}
            Err(error) if is_last || server.has_refused.get() => return Err(error),
            Err(error) => {
                if server.failure.set(error.clone()).is_ok() {
                    screen.warn(&error.clone().context(format!("the server {} is passed over", server.address())));
                }
                first_failure.get_or_insert(error);
            }
        }
    }
    first_failure.map_or(Ok(None), Err)
}
