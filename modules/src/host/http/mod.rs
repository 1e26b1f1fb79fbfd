//! One HTTP exchange, with its redirects and logins. Credentials stay with the server that they were given for.

mod address;
mod login;
mod route;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use address::Address;
use hostwright_proto as proto;
use login::Login;
use proto::uri::Redirects;
use ureq::http::{self, HeaderMap, header};

use crate::Context;

const REDIRECT_LIMIT: usize = 10;
/// A header with one of these in its name is taken for a credential.
const SECRET_WORDS: [&str; 7] = ["auth", "cookie", "token", "key", "secret", "password", "session"];

#[derive(Default)]
pub(crate) struct Request<'a> {
    pub(crate) method: &'a str,
    pub(crate) options: proto::HttpOptions,
    pub(crate) body: Option<Body<'a>>,
    /// How long the server may stay silent.
    pub(crate) patience: Duration,
    pub(crate) redirects: Redirects,
    pub(crate) authorities: Option<PathBuf>,
    pub(crate) socket: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub(crate) enum Body<'a> {
    Bytes(&'a [u8]),
    File(&'a File),
}

pub(crate) struct Response {
    pub(crate) status: http::StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) address: Address,
    pub(crate) was_redirected: bool,
    /// Those of every answer on the way.
    pub(crate) cookies: Vec<(String, String)>,
    /// Reading it fails if it is cut short.
    pub(crate) body: Box<dyn Read>,
}

impl Request<'_> {
    /// Adds a header unless the playbook has given it.
    pub(crate) fn suggest(&mut self, name: &str, value: &str) {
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

    pub(crate) fn send(&self, url: &str, context: &Context) -> io::Result<Response> {
        if self.options.use_gssapi() {
            return Err(io::Error::other("use_gssapi is not supported"));
        }
        let first = Address::parse(url)?;
        let login = Login::for_server(&first, &self.options, context);
        let (mut address, mut method, mut body) = (first.clone(), self.method, self.body);
        let mut cookies: Vec<(Address, String, String)> = Vec::new();
        for hop in 0..=REDIRECT_LIMIT {
            let is_home = first.may_share_secrets_with(&address);
            let mut headers = self.headers(hop > 0, is_home, body.is_some() || hop == 0)?;
            let own = cookies.iter().filter(|(server, ..)| server.may_share_secrets_with(&address));
            let own: Vec<String> = own.map(|(_, name, value)| format!("{name}={value}")).collect();
            if !own.is_empty() && !headers.contains_key(header::COOKIE) {
                headers.insert(header::COOKIE, own.join("; ").parse().map_err(io::Error::other)?);
            }
            let agent = route::agent(self, &address, is_home, context)?;
            let exchange =
                |authorization: Option<String>| exchange(&agent, method, &address, &headers, authorization, body);
            let login = login.as_ref().filter(|_| is_home && !headers.contains_key(header::AUTHORIZATION));
            let mut answer = exchange(login.and_then(Login::unasked))?;
            if answer.status() == 401
                && let Some(proof) = login.and_then(|login| login.answer(answer.headers(), method, &address))
            {
                answer = exchange(Some(proof))?;
            }

            let (head, content) = answer.into_parts();
            for line in head.headers.get_all(header::SET_COOKIE).iter().filter_map(|line| line.to_str().ok()) {
                let Some((name, value)) = line.split(';').next().and_then(|pair| pair.split_once('=')) else {
                    continue;
                };
                cookies.retain(|(_, known, _)| known != name.trim());
                cookies.push((address.clone(), name.trim().into(), value.trim().into()));
            }
            let status = head.status.as_u16();
            if let Some(location) = head.headers.get(header::LOCATION).filter(|_| self.follows(status, method)) {
                address = address.join(&String::from_utf8_lossy(location.as_bytes()))?;
                if status < 307 && method != "HEAD" {
                    (method, body) = ("GET", None);
                }
                continue;
            }
            let is_packed = head.headers.get(header::CONTENT_ENCODING).is_some_and(|name| name == "gzip");
            let is_empty = head.headers.get(header::CONTENT_LENGTH).is_some_and(|length| length == "0");
            let has_body = method != "HEAD" && ![204, 304].contains(&status) && !is_empty;
            let body: Box<dyn Read> = match is_packed && self.options.decompress.unwrap_or(true) && has_body {
                true => Box::new(flate2::read::MultiGzDecoder::new(content.into_reader())),
                false => Box::new(content.into_reader()),
            };
            let cookies = cookies.into_iter().map(|(_, name, value)| (name, value)).collect();
            return Ok(Response {
                status: head.status,
                headers: head.headers,
                address,
                was_redirected: hop > 0,
                cookies,
                body,
            });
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

    fn headers(&self, is_redirected: bool, is_home: bool, has_body: bool) -> io::Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        let usual = [
            ("user-agent", self.options.http_agent.as_deref().unwrap_or("hostwright")),
            ("accept-encoding", "identity"),
        ];
        for (name, value) in usual.into_iter().chain(self.options.headers.iter().map(|(a, b)| (&**a, &**b))) {
            let name = name.to_ascii_lowercase();
            let is_left_out = (is_redirected
                && self.options.unredirected_headers.iter().any(|own| own.eq_ignore_ascii_case(&name)))
                || (!is_home && (name == "host" || SECRET_WORDS.iter().any(|word| name.contains(word))))
                || (!has_body && name.starts_with("content-"));
            if !is_left_out {
                let faulty = || io::Error::other(format!("the header {name:?} has a character that HTTP forbids"));
                let key: http::HeaderName = name.parse().map_err(|_| faulty())?;
                headers.insert(key, http::HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| faulty())?);
            }
        }
        Ok(headers)
    }
}

fn exchange(
    agent: &ureq::Agent,
    method: &str,
    address: &Address,
    headers: &HeaderMap,
    authorization: Option<String>,
    body: Option<Body>,
) -> io::Result<http::Response<ureq::Body>> {
    let mut request = http::Request::builder().method(method).uri(address.uri.clone());
    if let Some(own) = request.headers_mut() {
        own.clone_from(headers);
    }
    let request =
        authorization.into_iter().fold(request, |request, proof| request.header(header::AUTHORIZATION, proof));
    let sent = match body {
        Some(Body::File(mut file)) => file.rewind().map(|()| request.body(file).map(|request| agent.run(request)))?,
        Some(Body::Bytes(bytes)) => request.body(bytes).map(|request| agent.run(request)),
        None if ["POST", "PUT", "PATCH"].contains(&method) => request.body(&b""[..]).map(|request| agent.run(request)),
        None => request.body(()).map(|request| agent.run(request)),
    };
    sent.map_err(io::Error::other)?.map_err(ureq::Error::into_io)
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.headers.get(name)?.as_bytes()).into_owned())
    }

    /// In the words that playbooks match on.
    pub(crate) fn summary(&self) -> String {
        match self.status.is_success() {
            true => format!("OK ({} bytes)", self.header("content-length").as_deref().unwrap_or("unknown")),
            false => format!("HTTP Error {}: {}", self.status.as_u16(), self.status.canonical_reason().unwrap_or("")),
        }
    }

    /// The name for a download into a folder. A server cannot make it a path.
    pub(crate) fn file_name(&self) -> String {
        let disposition = self.header("content-disposition").unwrap_or_default();
        let offered = disposition.split(';').find_map(|part| part.trim().strip_prefix("filename="));
        let name = offered.and_then(|name| name.trim_matches('"').rsplit('/').next());
        name.filter(|name| !["", ".", ".."].contains(name)).map_or_else(|| self.address.file_name(), Into::into)
    }
}
