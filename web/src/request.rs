//! One request, with its redirects and logins. Credentials stay with the server that they were given for.

use std::io::{self, Read};
use std::time::Duration;

use ureq::http::{self, HeaderMap, HeaderValue, header};

use crate::{Address, Body, Client, Login};

const REDIRECT_LIMIT: usize = 10;
/// A header with one of these in its name is taken for a credential.
const SECRET_WORDS: [&str; 7] = ["auth", "cookie", "token", "key", "secret", "password", "session"];

/// Which redirects are followed.
#[derive(Clone, Copy, Default)]
pub enum Redirects {
    /// Those of a GET or HEAD.
    #[default]
    Safe,
    /// Also those that turn a POST into a GET.
    Urllib2,
    All,
    None,
}

#[derive(Default)]
pub struct Request<'a> {
    pub method: &'a str,
    /// A later one replaces an earlier one of the same name.
    pub headers: Vec<(&'a str, &'a str)>,
    /// The names of headers that follow no redirect.
    pub unredirected: &'a [String],
    /// In place of the address's own.
    pub login: Option<Login>,
    pub body: Option<Body<'a>>,
    pub redirects: Redirects,
    pub keeps_compression: bool,
}

pub struct Response {
    pub status: http::StatusCode,
    pub headers: HeaderMap,
    pub address: Address,
    pub was_redirected: bool,
    /// Those of every answer on the way.
    pub cookies: Vec<(String, String)>,
    /// Reading it fails if it is cut short.
    pub body: Box<dyn Read>,
}

/// The cookies so far, each with the server that set it.
#[derive(Default)]
struct Jar(Vec<(Address, String, String)>);

impl Jar {
    fn take(&mut self, server: &Address, headers: &HeaderMap) {
        for line in headers.get_all(header::SET_COOKIE).iter().filter_map(|line| line.to_str().ok()) {
            let Some((name, value)) = line.split(';').next().and_then(|pair| pair.split_once('=')) else { continue };
            self.0.retain(|(_, known, _)| known != name.trim());
            self.0.push((server.clone(), name.trim().into(), value.trim().into()));
        }
    }

    fn line_for(&self, address: &Address) -> String {
        let own = self.0.iter().filter(|(server, ..)| server.may_share_secrets_with(address));
        own.map(|(_, name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
    }
}

impl Request<'_> {
    pub fn send(&self, client: &Client, first: &Address) -> io::Result<Response> {
        let login = self.login.clone().or_else(|| Login::in_address(first, true));
        let (mut address, mut method, mut body, mut jar) = (first.clone(), self.method, self.body, Jar::default());
        for hop in 0..=REDIRECT_LIMIT {
            let is_intended = first.may_share_secrets_with(&address);
            let mut headers = self.headers(hop > 0, is_intended, body.is_some() || hop == 0)?;
            let cookies = jar.line_for(&address);
            if !cookies.is_empty() && !headers.contains_key(header::COOKIE) {
                headers.insert(header::COOKIE, cookies.parse().map_err(io::Error::other)?);
            }
            let exchange = |proof: Option<String>| {
                let mut headers = headers.clone();
                if let Some(proof) = proof {
                    headers.insert(header::AUTHORIZATION, proof.parse().map_err(io::Error::other)?);
                }
                client.exchange(method, &address, headers, body, is_intended)
            };
            let login = login.as_ref().filter(|_| is_intended && !headers.contains_key(header::AUTHORIZATION));
            let mut answer = exchange(login.and_then(Login::preemptive))?;
            if answer.status() == 401
                && let Some(proof) = login.and_then(|login| login.answer(answer.headers(), method, &address))
            {
                answer = exchange(Some(proof))?;
            }

            let (head, content) = answer.into_parts();
            jar.take(&address, &head.headers);
            let status = head.status.as_u16();
            if let Some(location) = head.headers.get(header::LOCATION)
                && self.follows(status, method)
            {
                address = address.join(location.as_bytes())?;
                if status < 307 && method != "HEAD" {
                    (method, body) = ("GET", None);
                }
                continue;
            }
            let is_packed = head.headers.get(header::CONTENT_ENCODING).is_some_and(|name| name == "gzip");
            let is_empty = head.headers.get(header::CONTENT_LENGTH).is_some_and(|length| length == "0");
            let has_body = method != "HEAD" && ![204, 304].contains(&status) && !is_empty;
            let body: Box<dyn Read> = if is_packed && !self.keeps_compression && has_body {
                Box::new(flate2::read::MultiGzDecoder::new(content.into_reader()))
            } else {
                Box::new(content.into_reader())
            };
            let cookies = jar.0.into_iter().map(|(_, name, value)| (name, value)).collect();
            let (status, headers) = (head.status, head.headers);
            return Ok(Response { status, headers, address, was_redirected: hop > 0, cookies, body });
        }
        Err(io::Error::other(format!("it redirects more than {REDIRECT_LIMIT} times")))
    }

    fn follows(&self, status: u16, method: &str) -> bool {
        [301, 302, 303, 307, 308].contains(&status)
            && match self.redirects {
                Redirects::None => false,
                Redirects::All => true,
                Redirects::Urllib2 if method == "POST" => status < 307,
                _ => ["GET", "HEAD"].contains(&method),
            }
    }

    fn headers(&self, is_redirected: bool, is_intended: bool, has_body: bool) -> io::Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let usual = [("user-agent", "hostwright"), ("accept-encoding", "identity")];
        for (name, value) in usual.iter().chain(&self.headers) {
            let name = name.to_ascii_lowercase();
            let is_left_out = (is_redirected && self.unredirected.iter().any(|own| own.eq_ignore_ascii_case(&name)))
                || (!is_intended && (name == "host" || SECRET_WORDS.iter().any(|word| name.contains(word))))
                || (!has_body && name.starts_with("content-"));
            if !is_left_out {
                let faulty = || io::Error::other(format!("the header {name:?} has a character that HTTP forbids"));
                let key: http::HeaderName = name.parse().map_err(|_| faulty())?;
                headers.insert(key, HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| faulty())?);
            }
        }
        Ok(headers)
    }
}

/// How long a server asks to be left alone, if it says so in seconds.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim().parse().ok().map(Duration::from_secs)
}

impl Response {
    pub fn header(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.headers.get(name)?.as_bytes()).into_owned())
    }

    /// In the words that playbooks match on.
    pub fn summary(&self) -> String {
        if self.status.is_success() {
            format!("OK ({} bytes)", self.header("content-length").as_deref().unwrap_or("unknown"))
        } else {
            format!("HTTP Error {}: {}", self.status.as_u16(), self.status.canonical_reason().unwrap_or(""))
        }
    }

    /// The name for a download into a folder. A server cannot make it a path.
    pub fn file_name(&self) -> String {
        let disposition = self.header("content-disposition").unwrap_or_default();
        let offered = disposition.split(';').find_map(|part| part.trim().strip_prefix("filename="));
        let name = offered.and_then(|name| name.trim_matches('"').rsplit('/').next());
        name.filter(|name| !["", ".", ".."].contains(name)).map_or_else(|| self.address.file_name(), Into::into)
    }

    /// The whole body as text. It is an error if that is over `limit` bytes, or is not UTF-8.
    pub fn text(self, limit: usize) -> io::Result<String> {
        let mut bytes = Vec::new();
        if self.body.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
            return Err(io::Error::other(format!("the answer is over {} MiB", limit >> 20)));
        }
        let kind = self.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).map(str::to_lowercase);
        if kind.is_some_and(|kind| kind.contains("charset=iso-8859-1") || kind.contains("charset=latin")) {
            return Ok(bytes.into_iter().map(char::from).collect());
        }
        String::from_utf8(bytes).map_err(|_| io::Error::other("the answer is not UTF-8 text"))
    }
}
