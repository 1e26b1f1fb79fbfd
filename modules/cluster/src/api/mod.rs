//! A cluster's API, through one `kubectl proxy` for the whole task: kubectl logs in, and each request is ours.

mod access;
mod discovery;
mod proxy;

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader};
use std::process::Child;
use std::time::{Duration, Instant};

use hostwright_core_modules::net::http::{Body, Request, Response};
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, wait};
use hostwright_proto as proto;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use serde_json::Value;

use super::json::{self, text};
use super::shown;

pub(super) use access::{Access, Kubectl, locate as locate_kubectl};
pub(super) use discovery::Resource;

const PATIENCE: Duration = Duration::from_secs(75);
/// How often a request is sent to a server that is too busy for it, and the longest wait in between.
const BUSY_TRIES: usize = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long a kind that nothing defines is waited for: an operator may be about to.
pub(super) const KIND_PATIENCE: Duration = Duration::from_secs(30);
/// The shell ends the proxy when its own input closes, so that even a killed agent leaves no open door.
const GUARD: &str = r#""$@" </dev/null 2>"$0/log" & exec >&- 2>&-; read -r _; kill $!; wait; rm -rf "$0""#;
const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) struct Api {
    pub(super) kubectl: Kubectl,
    proxy: Child,
    /// Only this user may enter it.
    folder: tempfile::TempDir,
    discovered: RefCell<discovery::Discovered>,
    /// What the server has warned of, such as a deprecated version.
    pub(super) warnings: RefCell<Vec<String>>,
}

/// How much of an object the server is asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Whole,
    Metadata,
}

/// The server's no. Code 0 is for a request that got no answer.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rejection {
    pub(super) code: u16,
    pub(super) message: String,
}

pub(super) type Answer = std::result::Result<Value, Rejection>;

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self { missing: rejection.code == 404, ..rejection.message.into() }
    }
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        Self { code: 0, message: failure.msg }
    }
}

/// Whether a failure comes from a webhook that may yet come up, as opposed to one that said no.
pub(super) fn awaits_webhook(message: &str) -> bool {
    message.contains("failed calling webhook") || (message.contains("conversion webhook") && message.contains("failed"))
}

pub(super) fn escape(part: &str) -> impl std::fmt::Display + '_ {
    percent_encoding::utf8_percent_encode(part, IN_URLS)
}

impl Api {
    pub(super) fn open(
        access: &Option<proto::ClusterAccess>,
        login: &Option<proto::ClusterLogin>,
        context: &Context,
    ) -> Result<Self> {
        Self::with(Access::new(access, login, context)?, context)
    }

    pub(super) fn with(access: Access, context: &Context) -> Result<Self> {
        let kubectl = access.for_kubectl(context)?;
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir().cannot("make", "a temporary folder")?;
        let guard = Program::tool("sh", context)?.args(["-c", GUARD]).arg(folder.path()).arg(access::locate(context)?);
        let proxy = kubectl.prepare(guard).args(["proxy", "--disable-filter", "--append-server-path", "--unix-socket"]);
        let proxy = proxy.arg(folder.path().join("socket")).start()?;
        let mut api = Self { kubectl, proxy, folder, discovered: RefCell::default(), warnings: RefCell::default() };
        // It prints one line when it listens.
        if api.proxy.stdout.take().and_then(|pipe| BufReader::new(pipe).lines().next()).is_none() {
            refuse!("kubectl cannot use the kubeconfig: {}", api.last_complaint());
        }
        Ok(api)
    }

    fn last_complaint(&self) -> String {
        let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
        let line = log.lines().next_back().unwrap_or("it gave no reason");
        line.split_once("proxying request: ").map_or(line, |(_, cause)| cause).into()
    }

    /// `body` comes with its content type.
    pub(super) fn send(&self, method: &str, path: &str, body: Option<(&str, &Value)>, context: &Context) -> Answer {
        self.exchange(method, path, body, JSON, context)
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        body: Option<(&str, &Value)>,
        accept: &str,
        context: &Context,
    ) -> Answer {
        let bytes = body.map(|(_, value)| value.to_string());
        let mut request = Request {
            method,
            body: bytes.as_deref().map(|text| Body::Bytes(text.as_bytes())),
            patience: PATIENCE,
            redirects: proto::uri::Redirects::None,
            socket: Some(self.folder.path().join("socket")),
            ..Request::default()
        };
        request.suggest("Accept", accept);
        body.into_iter().for_each(|(kind, _)| request.suggest("Content-Type", &format!("application/{kind}")));
        let unreachable = |cause: String| {
            let remedy = "check that it runs, and that the kubeconfig has its address and authority";
            Rejection {
                code: 0,
                message: format!("cannot reach the API server at {}: {cause}; {remedy}", self.kubectl.server()),
            }
        };
        let send = || {
            request.send(&format!("http://localhost{path}"), context).map_err(|error| unreachable(error.to_string()))
        };
        let mut response = send()?;
        for _ in 1..BUSY_TRIES {
            let Some(pause) = pause_asked(method, path, &response) else { break };
            wait::sleep(pause.min(LONGEST_PAUSE), context)?;
            response = send()?;
        }
        for warning in response.headers.get_all("warning").iter().filter_map(|warning| warning.to_str().ok()) {
            let warning = warning.trim_start_matches("299 - ");
            let warning = json::parse(warning).map_or(warning.to_owned(), |quoted| text(&quoted).to_owned());
            if method != "GET" && !self.warnings.borrow().contains(&warning) {
                self.warnings.borrow_mut().push(warning);
            }
        }
        let said = io::read_to_string(response.body).map_err(|error| unreachable(error.to_string()))?;
        let code = response.status.as_u16();
        let message = match (json::parse(&said), code) {
            (Ok(answer), 200..300) => return Ok(answer),
            // The server's own failures are JSON, so these are the proxy's. An older one only logs the cause.
            (Err(_), 500 | 502) if said.trim().is_empty() => return Err(unreachable(self.last_complaint())),
            (Err(_), 500 | 502) => return Err(unreachable(format!("{:.300}", said.trim()))),
            (_, 401) => {
                format!("{} does not accept the credentials: they are wrong or have expired", self.kubectl.server())
            }
            (Ok(status), _) if status["message"].is_string() => shown::without_quotes(text(&status["message"])),
            _ => format!("{} answered {}: {:.200}", self.kubectl.server(), response.status, said.trim()),
        };
        Err(Rejection { code, message })
    }

    /// What is at a path, or null.
    pub(super) fn get(&self, path: &str, context: &Context) -> Answer {
        self.get_as(path, JSON, context)
    }

    /// As [`Self::get`], of an object.
    pub(super) fn get_part(&self, path: &str, part: Part, context: &Context) -> Answer {
        self.get_as(path, if part == Part::Metadata { METADATA } else { JSON }, context)
    }

    fn get_as(&self, path: &str, accept: &str, context: &Context) -> Answer {
        match self.exchange("GET", path, None, accept, context) {
            Err(Rejection { code: 404, .. }) => Ok(Value::Null),
            answer => answer,
        }
    }

    /// `query` is empty, or begins with `&`.
    pub(super) fn list(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &str,
        context: &Context,
    ) -> Result<Vec<Value>> {
        self.list_parts(resource, namespace, query, Part::Whole, context)
    }

    pub(super) fn list_parts(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &str,
        part: Part,
        context: &Context,
    ) -> Result<Vec<Value>> {
        let (mut objects, mut next) = (Vec::new(), String::new());
        let accept = if part == Part::Metadata { METADATA_LIST } else { JSON };
        loop {
            let path = format!("{}?limit=500{query}{next}", resource.path(namespace, ""));
            let mut page = self.get_as(&path, accept, context)?;
            if let Some(Value::Array(items)) = json::remove(&mut page, "", "items") {
                objects.extend(items.into_iter().map(|mut item| {
                    if part == Part::Whole {
                        resource.stamp(&mut item);
                    }
                    item
                }));
            }
            match text(&page["metadata"]["continue"]) {
                "" => return Ok(objects),
                token => next = format!("&continue={}", escape(token)),
            }
        }
    }
}

/// How long to wait before the request is sent again, if the server has turned it away unread.
fn pause_asked(method: &str, path: &str, response: &Response) -> Option<Duration> {
    let asked = hostwright_web::retry_after(&response.headers);
    match response.status.as_u16() {
        // There it is a disruption budget's answer, for which a drain has a wait of its own.
        429 if path.ends_with("/eviction") => None,
        429 => asked.or(Some(Duration::from_secs(1))),
        500.. if method == "GET" => asked,
        _ => None,
    }
}

impl Drop for Api {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.proxy.wait();
    }
}

/// The part of a query that selects by `label` or by `field`.
pub(super) fn selecting(by: &str, selectors: &[String]) -> String {
    if selectors.is_empty() { String::new() } else { format!("&{by}Selector={}", escape(&selectors.join(","))) }
}

/// Paces a loop that waits: briskly at first, then more slowly.
pub(super) struct Pace {
    start: Instant,
    pause: Duration,
    longest: Duration,
    has_told: bool,
}

impl Pace {
    pub(super) fn new(longest_seconds: i64) -> Self {
        let longest = wait::seconds(longest_seconds.clamp(1, 2));
        Self { start: Instant::now(), pause: wait::TICK, longest, has_told: false }
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// Sleeps, or says that `limit` has passed. A wait that lasts says what it is for.
    pub(super) fn again(&mut self, limit: Duration, awaited: &str, context: &Context) -> Result<bool> {
        let Some(left) = limit.checked_sub(self.elapsed()) else { return Ok(false) };
        if self.elapsed().as_secs() >= 10 && !std::mem::replace(&mut self.has_told, true) {
            context.link.notice(&format!("waiting for {awaited}"));
        }
        wait::sleep(self.pause.min(left), context)?;
        self.pause = (self.pause * 2).min(self.longest);
        Ok(true)
    }
}

/// The objects of a manifest that a program has made.
pub(super) fn objects_in(manifest: &str) -> Result<Vec<Value>> {
    let documents =
        hostwright_yaml::documents(manifest).map_err(|error| format!("cannot read the manifest: {error}"))?;
    Ok(documents.into_iter().flat_map(unlisted).collect())
}

/// The items of a `List`, or of a list of one kind. Any other object stands for itself.
fn unlisted(object: Value) -> Vec<Value> {
    match object.get("items") {
        Some(items) if json::text(&object["kind"]).ends_with("List") => json::items(items).to_vec(),
        _ => vec![object],
    }
}

/// What `--output=json` gave: objects one after another, or a list of them.
pub(super) fn objects_printed(output: &str) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for value in serde_json::Deserializer::from_str(output).into_iter::<Value>() {
        objects
            .extend(unlisted(value.map_err(|error| format!("kubectl printed objects that cannot be read: {error}"))?));
    }
    Ok(objects)
}
