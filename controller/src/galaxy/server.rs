//! Galaxy servers: API 1 for roles, and 3 or 2 for collections. Also plain downloads.

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostwright_lang::{Error, Result, Value, json, web};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::archive::MOST_BYTES;
use super::{cannot, is_web, shown};
use crate::config::Config;
use crate::paths;
use crate::report::Screen;

const PUBLIC_SERVER: &str = "https://galaxy.ansible.com";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
const MOST_PAGES: usize = 1000;

#[derive(Clone)]
pub(super) struct Server {
    name: String,
    url: String,
    authorization: Option<String>,
    needs_single_sign_on: bool,
    verify: bool,
    timeout: Duration,
    agent: OnceCell<ureq::Agent>,
    /// The API's address, and what it says of itself.
    api: OnceCell<(String, Value)>,
}

pub(crate) struct Servers {
    /// In the order in which they are asked.
    pub(super) listed: Vec<Server>,
    configured: Vec<Server>,
    /// With the general settings, and no login.
    anonymous: Server,
}

impl Servers {
    /// `chosen` is the name or address of the only server to ask.
    pub(crate) fn new(
        config: &Config,
        chosen: Option<&str>,
        ignore_certificates: bool,
        screen: &Screen,
    ) -> Result<Servers> {
        let setting = |variable: &str, key: &str| {
            let value = std::env::var(format!("ANSIBLE_GALAXY_{variable}").to_uppercase()).ok();
            value.or_else(|| config.of_plugin(&key.to_lowercase()).map(str::to_owned)).filter(|value| !value.is_empty())
        };
        let flag = |value: Option<String>| Value::from(value?).to_bool();
        let seconds = |value: Option<String>| Some(Duration::from_secs(value?.parse::<u32>().ok()?.into()));
        let anonymous = Server {
            name: String::new(),
            url: setting("SERVER", "galaxy.server").unwrap_or_else(|| PUBLIC_SERVER.into()),
            authorization: None,
            needs_single_sign_on: false,
            verify: !ignore_certificates && flag(setting("IGNORE", "galaxy.ignore_certs")) != Some(true),
            timeout: seconds(setting("SERVER_TIMEOUT", "galaxy.server_timeout")).unwrap_or(Duration::from_secs(60)),
            agent: OnceCell::new(),
            api: OnceCell::new(),
        };
        let mut configured = Vec::new();
        let names = setting("SERVER_LIST", "galaxy.server_list").unwrap_or_default();
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let own = |key| setting(&format!("SERVER_{name}_{key}"), &format!("galaxy_server.{name}.{key}"));
            ["token", "password"].into_iter().filter_map(own).for_each(|secret| screen.hide(&secret));
            let login = own("username").map(|user| format!("{user}:{}", own("password").unwrap_or_default()));
            let basic = login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login)));
            configured.push(Server {
                name: name.to_owned(),
                url: own("url").ok_or_else(|| Error::new(format!("[galaxy_server.{name}] has no url")))?,
                authorization: basic.or(own("token").map(|token| format!("Token {token}"))),
                needs_single_sign_on: own("auth_url").is_some(),
                verify: !ignore_certificates && flag(own("validate_certs")).unwrap_or(anonymous.verify),
                timeout: seconds(own("timeout")).unwrap_or(anonymous.timeout),
                ..anonymous.clone()
            });
        }
        let mut servers = Servers { listed: configured.clone(), configured, anonymous };
        match chosen {
            Some(chosen) => servers.listed = vec![servers.named(chosen)?],
            None if servers.listed.is_empty() => servers.listed.push(servers.anonymous.clone()),
            None => {}
        }
        Ok(servers)
    }

    pub(super) fn named(&self, given: &str) -> Result<Server> {
        let is_it =
            |server: &&Server| server.name == given || server.url.trim_end_matches('/') == given.trim_end_matches('/');
        let other = || is_web(given).then(|| Server { url: given.to_owned(), ..self.anonymous.clone() });
        let found = self.configured.iter().find(is_it).cloned().or_else(other);
        found.ok_or_else(|| Error::new(format!("'{given}' is neither an address nor a name in server_list")))
    }

    pub(super) fn verifies(&self) -> bool {
        self.anonymous.verify
    }

    /// An archive as a file: its own, or one that is downloaded into `scratch`.
    pub(super) fn fetch(&self, source: &str, scratch: &Path) -> Result<PathBuf> {
        match is_web(source) {
            true => self.anonymous.download(source, scratch),
            false => Ok(paths::expand(source.trim_start_matches("file://"))),
        }
    }
}

/// The scheme and the host.
fn origin(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(end, _)| &url[..end])
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

impl Server {
    pub(super) fn address(&self) -> String {
        shown(&self.url)
    }

    /// `None` for 404. The login goes only to the server's own host.
    fn get(&self, url: &str) -> Result<Option<ureq::Body>> {
        let tls = self.agent.get().is_none().then(|| web::tls(self.verify, None, None)).transpose()?;
        let agent = self.agent.get_or_init(|| {
            let config = ureq::Agent::config_builder().tls_config(tls.unwrap_or_default()).user_agent("hostwright");
            let config = config.timeout_connect(Some(self.timeout)).timeout_recv_response(Some(self.timeout));
            let config = config.redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost);
            config.timeout_recv_body(Some(self.timeout * 30)).build().new_agent()
        });
        let url = if url.starts_with('/') { format!("{}{url}", origin(&self.url)) } else { url.to_owned() };
        let login = self.authorization.iter().filter(|_| origin(&url) == origin(&self.url));
        match login.fold(agent.get(&url), |request, login| request.header("Authorization", login)).call() {
            Ok(response) => Ok(Some(response.into_body())),
            Err(ureq::Error::StatusCode(404)) => Ok(None),
            Err(ureq::Error::StatusCode(status @ (401 | 403))) => {
                Err(Error::new(format!("{} refuses access ({status})", shown(&url)))
                    .hint("a server's token goes in its [galaxy_server.NAME] section of ansible.cfg"))
            }
            Err(error) => {
                Err(Error::new(format!("cannot get {}: {}", shown(&url), error.to_string().replace(&url, "it"))))
            }
        }
    }

    fn json(&self, url: &str) -> Result<Option<Value>> {
        let read =
            |mut body: ureq::Body| json::parse(&body.read_to_string().map_err(|error| Error::new(error.to_string()))?);
        self.get(url)?.map(read).transpose().map_err(|error| error.context(shown(url)))
    }

    pub(super) fn download(&self, url: &str, scratch: &Path) -> Result<PathBuf> {
        let body = self.get(url)?.ok_or_else(|| Error::new(format!("there is nothing at {} (404)", shown(url))))?;
        let path = scratch.join("download");
        let mut file = File::create(&path).map_err(cannot("write", &path))?;
        let copied = std::io::copy(&mut body.into_with_config().limit(MOST_BYTES).reader(), &mut file);
        copied.map(|_| path).map_err(cannot("download", Path::new(&shown(url))))
    }

    /// The address of the first of these versions of the API that the server has.
    fn api(&self, versions: &[&str]) -> Result<Option<String>> {
        if self.needs_single_sign_on {
            return Err(Error::new(format!(
                "the server '{}' logs in through auth_url, which is not supported",
                self.name
            )));
        }
        if self.api.get().is_none() {
            let given = self.url.trim_end_matches('/');
            let ask = |root: String| {
                Ok(self.json(&root)?.and_then(|about| Some((root, about.get("available_versions")?.clone()))))
            };
            let found: Result<_> = match ask(format!("{given}/")) {
                Ok(None) | Err(_) if !given.ends_with("/api") => ask(format!("{given}/api/")),
                first => first,
            };
            let _ = self.api.set(found?.ok_or_else(|| Error::new(format!("{} is no Galaxy server", self.address())))?);
        }
        let address = |(root, offered): &(String, Value)| {
            versions
                .iter()
                .find_map(|version| Some(format!("{root}{}", offered.get(version)?.as_str()?.trim_matches('/'))))
        };
        Ok(self.api.get().and_then(address))
    }

    /// The entries of every page.
    fn pages(&self, first: String) -> Result<Vec<Value>> {
        let (mut entries, mut url) = (Vec::new(), first);
        for _ in 0..MOST_PAGES {
            let page = self.json(&url)?.unwrap_or_default();
            entries.extend_from_slice(
                page.get("data").or(page.get("results")).and_then(Value::as_list).unwrap_or_default(),
            );
            let next = [page.get("links").and_then(|links| links.get("next")), page.get("next_link"), page.get("next")];
            match next.into_iter().flatten().find_map(Value::as_str) {
                Some(next) => url = next.to_owned(),
                None => return Ok(entries),
            }
        }
        Err(Error::new(format!("{} lists over {MOST_PAGES} pages", shown(&url))))
    }

    /// A role's record, and those of its versions.
    pub(super) fn role(&self, owner: &str, name: &str) -> Result<Option<(Value, Vec<Value>)>> {
        let Some(api) = self.api(&["v1"])? else { return Ok(None) };
        let found = self.pages(format!("{api}/roles/?owner__username={}&name={}", escaped(owner), escaped(name)))?;
        let Some((role, id)) = found.first().and_then(|role| Some((role, role.get("id")?))) else { return Ok(None) };
        Ok(Some((
            role.clone(),
            self.pages(format!("{api}/roles/{}/versions/?page_size=50", escaped(&id.to_string())))?,
        )))
    }

    fn versions_address(&self, collection: &str) -> Result<Option<String>> {
        Ok(self.api(&["v3", "v2"])?.map(|api| format!("{api}/collections/{}/versions", collection.replace('.', "/"))))
    }

    pub(super) fn versions(&self, collection: &str) -> Result<Vec<String>> {
        let Some(address) = self.versions_address(collection)? else { return Ok(Vec::new()) };
        let entries = self.pages(format!("{address}/?limit=100"))?;
        Ok(entries.iter().filter_map(|entry| entry.get("version")).map(Value::to_string).collect())
    }

    /// With `download_url`, `artifact.sha256` and `metadata.dependencies`.
    pub(super) fn release(&self, collection: &str, version: &str) -> Result<Value> {
        let url = format!("{}/{}/", self.versions_address(collection)?.unwrap_or_default(), escaped(version));
        self.json(&url)?
            .ok_or_else(|| Error::new(format!("{} lists {collection} {version}, but lacks it", self.address())))
    }
}
