//! One Galaxy server: API 1 for roles, and 3 or 2 for collections. Also plain downloads.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use hostwright_lang::{Error, Result, Value, json};
use hostwright_web::{Address, Client, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::archive::MOST_BYTES;
use super::http::{self, Answer};
use super::shown;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
const MOST_PAGES: usize = 1000;
const LARGEST_PAGE: usize = 16 << 20;

/// Where a server is, and how to ask it.
#[derive(Clone)]
pub(super) struct Access {
    pub name: String,
    pub url: String,
    pub authorization: Option<String>,
    pub needs_single_sign_on: bool,
    pub verify: bool,
    pub timeout: Duration,
}

impl Access {
    pub(super) fn answers_to(&self, given: &str) -> bool {
        self.name == given || self.url.trim_end_matches('/') == given.trim_end_matches('/')
    }
}

pub(super) struct Server {
    pub access: Access,
    client: Client,
    /// The API's address, and what it says of itself.
    api: OnceCell<(String, Value)>,
    /// Whether its last answer was that the login will not do.
    pub has_refused: Cell<bool>,
    /// Why it is passed over.
    pub failure: OnceCell<Error>,
}

fn cannot_get(url: &str) -> impl Fn(io::Error) -> Error + '_ {
    move |error| Error::new(format!("cannot get {}: {error}", shown(url)))
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

impl Server {
    pub(super) fn new(access: Access) -> Server {
        let client = http::client(access.verify, access.timeout);
        Server { access, client, api: OnceCell::new(), has_refused: Cell::new(false), failure: OnceCell::new() }
    }

    pub(super) fn address(&self) -> String {
        shown(&self.access.url)
    }

    /// `None` for 404. The login goes only to the server's own host.
    fn get<T>(&self, url: &str, read: impl Fn(Response) -> io::Result<T>) -> Result<Option<T>> {
        let home = Address::parse(&self.access.url).map_err(cannot_get(&self.access.url))?;
        let mut address = home.join(url.as_bytes()).map_err(cannot_get(url))?;
        let is_home = home.may_share_secrets_with(&address);
        if is_home && address.credentials.is_none() {
            address.credentials = home.credentials;
        }
        let login = self.access.authorization.as_deref().filter(|_| is_home);
        let url = address.to_string();
        self.has_refused.set(false);
        match http::get(&self.client, &address, login, read).map_err(cannot_get(&url))? {
            Answer::Whole(body) => Ok(Some(body)),
            Answer::Status(404) => Ok(None),
            Answer::Status(status @ (401 | 403)) => {
                self.has_refused.set(true);
                Err(Error::new(format!("{} refuses access ({status})", shown(&url)))
                    .hint("a server's token goes in its [galaxy_server.NAME] section of ansible.cfg"))
            }
            Answer::Status(status) => Err(Error::new(format!("cannot get {}: it answers {status}", shown(&url)))),
        }
    }

    fn json(&self, url: &str) -> Result<Option<Value>> {
        let text = self.get(url, |response| response.text(LARGEST_PAGE))?;
        text.map(|text| json::parse(&text).map_err(|error| error.context(shown(url)))).transpose()
    }

    pub(super) fn download(&self, url: &str, scratch: &Path) -> Result<PathBuf> {
        let path = scratch.join("download");
        let save = |response: Response| {
            if io::copy(&mut response.body.take(MOST_BYTES + 1), &mut File::create(&path)?)? > MOST_BYTES {
                return Err(io::Error::other(format!("it is over {} GiB", MOST_BYTES >> 30)));
            }
            Ok(())
        };
        self.get(url, save)?.ok_or_else(|| Error::new(format!("there is nothing at {} (404)", shown(url))))?;
        Ok(path)
    }

    /// The address of the first of these versions of the API that the server has.
    fn api(&self, versions: &[&str]) -> Result<Option<String>> {
        if self.access.needs_single_sign_on {
            self.has_refused.set(true);
            return Err(Error::new(format!(
                "the server '{}' logs in through auth_url, which is not supported",
                self.access.name
            )));
        }
        if self.api.get().is_none() {
            let given = self.access.url.trim_end_matches('/');
            let ask = |root: String| {
                Ok(self.json(&root)?.and_then(|about| Some((root, about.get("available_versions")?.clone()))))
            };
            // Servers answer in many ways outside their API, so any fault there leads to a second look.
            let found: Result<_> = match ask(format!("{given}/")) {
                Ok(None) if !given.ends_with("/api") => ask(format!("{given}/api/")),
                Err(first) if !given.ends_with("/api") => {
                    let was_refused = self.has_refused.get();
                    ask(format!("{given}/api/")).and_then(|second| {
                        self.has_refused.set(was_refused && second.is_none());
                        if self.has_refused.get() { Err(first) } else { Ok(second) }
                    })
                }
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
        for index in 0..MOST_PAGES {
            let page = match self.json(&url)? {
                Some(page) => page,
                None if index == 0 => return Ok(entries),
                None => return Err(Error::new(format!("page {} of {} is missing (404)", index + 1, shown(&url)))),
            };
            entries.extend_from_slice(
                page.get("data").or(page.get("results")).and_then(Value::as_list).unwrap_or_default(),
            );
            let next = [page.get("links").and_then(|links| links.get("next")), page.get("next_link"), page.get("next")];
            match next.into_iter().flatten().find_map(Value::as_str).filter(|next| !next.is_empty()) {
                Some(next) => {
                    let joined = Address::parse(&url).and_then(|here| here.join(next.as_bytes()));
                    url = joined.map_err(cannot_get(next))?.to_string();
                }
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
