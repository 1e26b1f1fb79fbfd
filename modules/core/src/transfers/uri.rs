//! `uri`: one request, and its answer as return values.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::time::{Duration, Instant};

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change;
use hostwright_host::files::node;
use hostwright_host::files::scratch::Scratch;
use hostwright_host::locks::Lock;
use hostwright_host::{Context, Environment, Intent, expand};
use hostwright_ostext::{Encoding, from_bytes};
use hostwright_proto as proto;

use crate::driver::healing::Healing;
use crate::driver::kinds::{ActModule, Ending, Forecast};
use crate::driver::report::Report;
use crate::net::download::without_credentials;
use crate::net::http::{Body, Request, Response};
use crate::value;

const CONTENT_LIMIT: u64 = 64 << 20;
/// A server's header must not pass for the result's own verdict.
const RESERVED: [&str; 9] = ["changed", "failed", "skipped", "unreachable", "results", "rc", "msg", "json", "timedout"];

const NOT_SENT: &str = "a request may change something, so check mode does not send it";

impl ActModule for proto::Uri {
    type Prepared = ();
    type Returns = proto::UriResult;

    fn prepare(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<Option<()>> {
        if self.method().is_empty() || !self.method().bytes().all(|byte| byte.is_ascii_alphabetic()) {
            refuse!("method must be one word, such as GET or POST");
        }
        let exists = |path: &&String| expand::path(path, context.environment).exists();
        let made = self.creates.as_ref().filter(exists).map(|path| format!("'{path}' exists"));
        let gone = || self.removes.as_ref().filter(|path| !exists(path)).map(|path| format!("'{path}' does not exist"));
        let Some(finding) = made.or_else(gone) else { return Ok(Some(())) };
        if context.intent == Intent::Preview {
            report.skip(NOT_SENT);
        } else {
            report.returns.stdout = Some(format!("skipped, since {finding}"));
        }
        Ok(None)
    }

    fn forecast(&self, (): &(), _: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        report.msg = Some(NOT_SENT.into());
        Ok(Forecast::Unknown)
    }

    fn run(&self, (): &(), door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        let (began, wanted) =
            (Instant::now(), if self.status_code.is_empty() { &[200] } else { &self.status_code[..] });
        let mut ending = Ending::Unchanged;
        report.returns.url = Some(without_credentials(self.url()));
        (report.returns.redirected, report.returns.content) = (Some(false), self.return_content().then(String::new));
        let (status, summary) = match send(self, door)? {
            Ok(response) => {
                let (status, summary) = (response.status.as_u16().into(), response.summary());
                ending = take(self, response, wanted.contains(&status), door, report)?;
                (status, summary)
            }
            Err(error) => (-1, format!("Request failed: <urlopen error {error}>")),
        };
        (report.returns.status, report.returns.elapsed) = (Some(status), Some(began.elapsed().as_secs()));
        if !wanted.contains(&status) {
            refuse!("Status code was {status} and not {wanted:?}: {summary}");
        }
        report.msg = Some(summary);
        Ok(ending)
    }

    fn healing(&self) -> Healing {
        match self.dest.is_none() && ["GET", "HEAD"].contains(&self.method().to_uppercase().as_str()) {
            true => Healing::Reads,
            false => Healing::Uncovered("a request over the network"),
        }
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        self.dest.iter().map(|dest| Claim::File(expand::claimed(dest, environment))).collect()
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        let paths = [&self.dest, &self.creates, &self.removes].into_iter().flatten();
        paths.flat_map(|path| Lock::on_argument(path, context)).collect()
    }
}

/// The inner error is a server that did not answer, which `status_code` may accept.
fn send(task: &proto::Uri, context: &Context) -> Result<io::Result<Response>> {
    let path = |given: &Option<String>| given.as_deref().map(|path| expand::path(path, context.environment));
    let file = match (&task.payload_blob, path(&task.src)) {
        (Some(blob), _) => {
            Some(Scratch::filled(&std::env::temp_dir(), "the body", |into| context.link.fetch(blob, into))?.0)
        }
        (None, Some(source)) => Some(File::open(&source).cannot("read", &source)?),
        (None, None) => None,
    };
    let method = task.method().to_uppercase();
    let mut request = Request {
        method: &method,
        options: task.http.clone().unwrap_or_default(),
        body: file.as_ref().map(Body::File).or(task.payload.as_deref().map(Body::Bytes)),
        patience: Duration::from_secs(task.timeout().into()),
        redirects: task.follow_redirects(),
        authorities: path(&task.ca_path),
        socket: path(&task.unix_socket),
    };
    if request.body.is_some() {
        request.suggest("Content-Type", "application/x-www-form-urlencoded");
    }
    let old = path(&task.dest).filter(|dest| dest.is_file()).and_then(|dest| node::Node::at(&dest).ok()?);
    if task.force() || old.is_some() {
        request.newer_than(old.filter(|_| !task.force()).map(|old| old.modified.0));
    }
    Ok(request.send(task.url(), context))
}

fn take(
    task: &proto::Uri,
    mut response: Response,
    is_accepted: bool,
    door: &Door,
    report: &mut Report<proto::UriResult>,
) -> Result<Ending> {
    let shown = response.address.to_string();
    let returns = &mut report.returns;
    returns.headers = headers(&response);
    if let Some(location) = response.headers.get("location").and_then(|to| response.address.join(to.as_bytes()).ok()) {
        returns.headers.insert("location".into(), location.to_string());
    }
    if response.was_redirected || without_credentials(task.url()) != task.url() {
        (returns.url, returns.redirected) = (Some(shown.clone()), Some(true));
    }
    if response.status.is_success() {
        let pairs = response.cookies.iter().map(|(name, value)| format!("{name}={value}"));
        returns.cookies_string = Some(pairs.collect::<Vec<_>>().join("; "));
        returns.cookies =
            Some(value::to_map(response.cookies.iter().map(|(name, value)| (name.clone(), value.as_str().into()))));
    }

    let kind = response.header("content-type").unwrap_or_default().to_lowercase();
    let is_json = kind
        .split([';', ','])
        .any(|kind| ["/json", "+json", "/javascript"].iter().any(|end| kind.trim().ends_with(end)));
    // A server may have changed something, and playbooks know only of `dest`.
    let (mut saved, mut ending) = (None, Ending::Unreported);
    if let Some(dest) = task.dest.as_deref().map(|dest| expand::path(dest, door.environment)).filter(|_| is_accepted) {
        let dest = if dest.is_dir() { dest.join(response.file_name()) } else { dest };
        let wanted = Wanted::look_up(task.file_attributes.as_ref())?;
        wanted.check_names(true, &mut Vec::new())?;
        let old = wanted.observe(&dest, door)?;
        let content =
            Scratch::filled(node::parent(&dest), &shown, |into| io::copy(&mut response.body, into).map(drop))?;
        let change = match response.status == 304 || content.equals(&dest, old.as_ref())? {
            true => old.and_then(|old| Change::adjust(&dest, &old, &wanted)),
            false => Some(content.replace(&dest, old.as_ref(), &wanted, false)?),
        };
        // As in Ansible, any answer but "not modified" is a change.
        if change.map(|change| change.apply(door)).transpose()?.is_some() || response.status != 304 {
            ending = Ending::Changed;
        }
        (returns.info, returns.path) = (node::info(&dest), Some(dest.display().to_string()));
        saved = Some(File::open(content.path()).cannot("read", &dest)?);
    }
    let is_parsed = is_json || task.return_content();
    if !is_parsed && response.status.is_success() {
        return Ok(ending);
    }
    let mut bytes = Vec::new();
    let body = saved.map_or(response.body, |file| Box::new(file));
    if body.take(CONTENT_LIMIT + 1).read_to_end(&mut bytes).cannot("get", &shown)? as u64 > CONTENT_LIMIT {
        refuse!("the answer is over {} MiB: use get_url", CONTENT_LIMIT >> 20);
    }
    let charset = kind.split_once("charset=").and_then(|(_, rest)| rest.split([';', ',']).next());
    let encoding = charset.and_then(|name| Encoding::named(name.trim_matches(['"', ' '])));
    // An answer that is not what it is declared to be keeps its bytes.
    let text = encoding.and_then(|encoding| encoding.decode(&bytes)).unwrap_or_else(|| from_bytes(&bytes).into_owned());
    returns.json = if is_json { value::parse(&text) } else { None };
    returns.body = (!is_parsed).then(|| text.clone());
    returns.content = task.return_content().then_some(text);
    Ok(ending)
}

fn headers(response: &Response) -> BTreeMap<String, String> {
    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in &response.headers {
        let (name, value) = (name.as_str().replace('-', "_"), String::from_utf8_lossy(value.as_bytes()));
        if !RESERVED.contains(&name.as_str()) && !name.starts_with("ansible_") {
            headers.entry(name).and_modify(|known| *known += &format!(", {value}")).or_insert_with(|| value.into());
        }
    }
    headers
}
