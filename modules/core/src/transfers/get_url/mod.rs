//! `get_url`. A download is whole and verified before it takes the old file's place.

mod prefetch;

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change;
use hostwright_host::files::checksum;
use hostwright_host::files::node::{self, Kind, Node};
use hostwright_host::files::scratch::Scratch;
use hostwright_host::foresight;
use hostwright_host::{Context, Environment, Intent, expand, refuse_if_looking};
use hostwright_proto as proto;
use proto::ChecksumAlgorithm::{self as Algorithm, Md5, Sha1};

use crate::driver::healing::{self, Healing, Pinnable};
use crate::driver::kinds::{Healable, Prefetch, StateModule};
use crate::driver::report::Report;
use crate::files::pinned_copy;
use crate::net::download::{is_url, without_credentials};
use crate::net::http::{Address, Request};
use crate::value;

const LIST_LIMIT: u64 = 16 << 20;

pub struct Observed {
    path: PathBuf,
    old: Option<Node>,
    wanted: Wanted,
    folder_exists: bool,
    found: Found,
    /// All but what the changes decide.
    returns: proto::GetUrlResult,
    msg: String,
}

enum Found {
    /// The file that is there will do.
    Current,
    New(Scratch),
    Failed,
}

struct Answer {
    status: Option<u16>,
    summary: String,
    name: String,
    body: Box<dyn Read>,
}

impl StateModule for proto::GetUrl {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::GetUrlResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let (path, wanted) =
            (expand::path(self.dest(), context.environment), Wanted::look_up(self.file_attributes.as_ref())?);
        let returns = proto::GetUrlResult {
            url: Some(without_credentials(self.url())),
            checksums: Some(Default::default()),
            ..Default::default()
        };
        let folder_exists = foresight::is_folder(&path, context)
            || (!self.dest().ends_with('/') && foresight::is_folder(node::parent(&path), context));
        let (old, msg) = (wanted.observe(&path, context)?, String::new());
        let mut seen = Observed { path, old, wanted, folder_exists, found: Found::Failed, returns, msg };
        let began = Instant::now();
        match folder_exists.then(|| look(self, &mut seen, context)) {
            Some(Ok(found)) => seen.found = found,
            Some(Err(failure)) => seen.msg = failure.msg,
            None => {}
        }
        seen.returns.elapsed = Some(began.elapsed().as_secs());
        Ok(seen)
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        (report.returns, report.msg) = (seen.returns.clone(), Some(seen.msg.clone()));
        let change = match &seen.found {
            Found::Failed if !seen.folder_exists => {
                let folder = if self.dest().ends_with('/') { &seen.path } else { node::parent(&seen.path) };
                report
                    .unmet
                    .push(Failure::lacks_folder(folder, format!("Destination {} does not exist", folder.display())));
                None
            }
            // An earlier task may start the server, or open the way to it.
            Found::Failed if seen.returns.status_code.is_none() => return Err(Failure::missing(seen.msg.clone())),
            Found::Failed => return Err(seen.msg.as_str().into()),
            Found::Current => seen.old.as_ref().and_then(|old| Change::adjust(&seen.path, old, &seen.wanted)),
            Found::New(content) => Some(content.replace(&seen.path, seen.old.as_ref(), &seen.wanted, self.backup())?),
        };
        if change.is_some() && seen.returns.status_code.is_none() && matches!(seen.found, Found::Current) {
            report.msg = Some("file already exists but file attributes changed".into());
        }
        seen.wanted.check_names(false, &mut report.unmet)?;
        Ok(change.into_iter().collect())
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        vec![change.effect_without_diff()]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        report.returns.backup_file = change.apply(door)?;
        Ok(())
    }

    fn describe(&self, seen: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() && report.returns.src.is_none() {
            // Nothing was downloaded, so nothing was compared.
            report.returns.checksums = None;
        }
        (report.returns.dest, report.returns.info) = (Some(seen.path.display().to_string()), node::info(&seen.path));
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        vec![Claim::File(claimed_path(self, environment))]
    }

    /// A file that has the checksum needs no server.
    fn may_be_look(&self) -> bool {
        !self.force() && has_literal_checksum(self)
    }

    fn as_prefetch(&self) -> Option<&dyn Prefetch> {
        Some(self)
    }
}

fn has_literal_checksum(task: &proto::GetUrl) -> bool {
    task.checksum().split_once(':').is_some_and(|(_, hash)| !is_url(hash.trim()))
}

impl Healable for proto::GetUrl {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn source(&self, _: &Environment) -> Option<healing::Source> {
        Some(match (self.checksum().split_once(':'), self.url().strip_prefix("file://")) {
            _ if has_literal_checksum(self) => healing::Source::Fixed,
            (None, Some(path)) => healing::Source::Path(path.into()),
            _ => healing::Source::Server,
        })
    }

    fn pinned_form(&self, context: &Context) -> Option<Result<Vec<Pinnable>>> {
        let copy = pinned_copy::onto_itself(claimed_path(self, context.environment), &self.file_attributes);
        let source = self.source(context.environment);
        let download = if source == Some(healing::Source::Server) { Some(self.clone().into_task()) } else { None };
        if let Some(path) = pinned_copy::lasting_path(source) {
            return Some(Ok(pinned_copy::following(
                &path,
                proto::Copy { src: Some(path.clone()), ..copy }.into_task(),
            )));
        }
        let with_download = |pinnable| Pinnable { download: download.clone(), ..pinnable };
        Some(pinned_copy::by_content(&copy, context).map(|all| all.into_iter().map(with_download).collect()))
    }
}

fn claimed_path(task: &proto::GetUrl, environment: &Environment) -> String {
    let dest = expand::path(task.dest(), environment);
    expand::canonical(&if dest.is_dir() { dest.join(name_in(task.url())) } else { dest })
}

fn name_in(url: &str) -> String {
    Address::parse(url)
        .map_or_else(|_| url.rsplit('/').next().unwrap_or_default().into(), |address| address.file_name())
}

fn look(task: &proto::GetUrl, seen: &mut Observed, context: &Context) -> Result<Found> {
    let expected = expected_checksum(task, context)?;
    let is_expected = |path: &std::path::Path| match &expected {
        Some((algorithm, hash)) => checksum::of_file(path, *algorithm).map(|found| Some((found == *hash, found))),
        None => Ok(None),
    };
    let is_folder = foresight::is_folder(&seen.path, context);
    let mut modified = None;
    if seen.path.is_file() && !task.force() {
        match is_expected(&seen.path).cannot("read", &seen.path)? {
            Some((true, _)) => {
                seen.msg = "file already exists".into();
                return Ok(Found::Current);
            }
            Some((false, _)) => {}
            None => modified = seen.old.as_ref().map(|old| old.modified.0),
        }
    }

    // With no file to compare, a preview needs to know only that the address answers.
    let only_asks = context.intent == Intent::Preview && seen.old.is_none();
    refuse_if_looking(context)?;
    let prefetched = (context.intent == Intent::Apply && !is_folder).then(|| prefetch::take(task, context));
    let mut answer = match prefetched.flatten() {
        Some(answer) => answer,
        None => open(task, task.url(), if only_asks { "HEAD" } else { "GET" }, modified, context)?,
    };
    (seen.returns.status_code, seen.msg) = (Some(value::to_value(answer.status.into())), answer.summary);
    match answer.status {
        Some(304) if modified.is_some() => {
            seen.returns.checksums = None;
            return Ok(Found::Current);
        }
        None | Some(200) => {}
        // Some servers sign an address for GET alone.
        Some(403 | 405) if only_asks => {}
        Some(_) => {
            seen.returns.response = Some(seen.msg.clone());
            refuse!("Request failed: {}", seen.msg);
        }
    }
    if is_folder {
        seen.path.push(answer.name);
        seen.old = seen.wanted.observe(&seen.path, context)?;
    }
    let folder = match task.tmp_dest.as_deref().map(|folder| expand::path(folder, context.environment)) {
        Some(folder) if !folder.is_dir() => refuse!("tmp_dest {} is not a directory", folder.display()),
        folder => folder.unwrap_or_else(|| node::parent(&seen.path).into()),
    };
    let shown = without_credentials(task.url());
    let content = Scratch::filled(&folder, &shown, |into| io::copy(&mut answer.body, into).map(drop))?;
    seen.returns.src = Some(content.path().display().to_string());
    if only_asks {
        return Ok(Found::New(content));
    }
    let hash = |path: &std::path::Path, algorithm| checksum::of_file(path, algorithm).cannot("read", path);
    let sums = seen.returns.checksums.get_or_insert_default();
    sums.checksum_src = Some(hash(&content.path(), Sha1)?);
    sums.checksum_dest = seen.path.is_file().then(|| hash(&seen.path, Sha1)).transpose()?;
    let is_same = sums.checksum_src == sums.checksum_dest;
    if let (Some((false, found)), Some((_, hash))) = (is_expected(&content.path()).cannot("read", &shown)?, &expected) {
        refuse!("The checksum for {shown} did not match {hash}; it was {found}.");
    }
    if !context.link.is_unread() {
        seen.returns.md5sum = Some(hash(&content.path(), Md5)?);
    }
    let is_link_to_same = seen.old.as_ref().is_some_and(|old| old.kind == Kind::Link) && is_same;
    Ok(if is_link_to_same || content.equals(&seen.path, seen.old.as_ref())? {
        Found::Current
    } else {
        Found::New(content)
    })
}

fn open(task: &proto::GetUrl, url: &str, method: &str, modified: Option<i64>, context: &Context) -> Result<Answer> {
    if let Some(path) = url.strip_prefix("file://") {
        let file = File::open(path).cannot("read", path)?;
        let summary = format!("OK ({} bytes)", file.metadata().cannot("read", path)?.len());
        return Ok(Answer { status: None, summary, name: name_in(url), body: Box::new(file) });
    }
    let (options, patience) = (task.http.clone().unwrap_or_default(), Duration::from_secs(task.timeout().into()));
    let mut request = Request { method, options, patience, ..Request::default() };
    if modified.is_some() || task.force() {
        request.newer_than(modified);
    }
    let response =
        request.send(url, context).map_err(|error| format!("Request failed: {}: {error}", without_credentials(url)))?;
    let (status, summary, name) = (Some(response.status.as_u16()), response.summary(), response.file_name());
    Ok(Answer { status, summary, name, body: response.body })
}

fn expected_checksum(task: &proto::GetUrl, context: &Context) -> Result<Option<(Algorithm, String)>> {
    if task.checksum().is_empty() {
        return Ok(None);
    }
    let Some((name, given)) = task.checksum().split_once(':').map(|(name, given)| (name.trim(), given.trim())) else {
        refuse!("checksum must be ALGORITHM:HEX or ALGORITHM:URL");
    };
    let Some(algorithm) = checksum::named(name) else {
        refuse!("the checksum's algorithm '{name}' is not one of md5, sha1, sha224, sha256, sha384 and sha512");
    };
    let mut list = Vec::new();
    if is_url(given) {
        let (answer, shown) = (open(task, given, "GET", None, context)?, without_credentials(given));
        if answer.status.is_some_and(|status| status != 200) {
            refuse!("Request failed: {shown}: {}", answer.summary);
        }
        if answer.body.take(LIST_LIMIT + 1).read_to_end(&mut list).cannot("get", &shown)? as u64 > LIST_LIMIT {
            refuse!("{shown} is over {} MiB, so it is no list of checksums", LIST_LIMIT >> 20);
        }
    }
    let (list, file) = (String::from_utf8_lossy(&list), name_in(task.url()));
    let Some(hash) = (if is_url(given) { listed(&list, &file) } else { Some(given) }) else {
        refuse!("Unable to find a checksum for file '{file}' in '{}'", without_credentials(given));
    };
    let hash: String = hash.chars().filter(|c| c.is_alphanumeric()).collect();
    if hash.is_empty() || !hash.chars().all(|c| c.is_ascii_hexdigit()) {
        refuse!("The checksum format is invalid");
    }
    Ok(Some((algorithm, hash.to_ascii_lowercase())))
}

/// A lone hash, or lines as `sha256sum` writes them with or without `--tag`.
pub(super) fn listed<'a>(list: &'a str, file: &str) -> Option<&'a str> {
    let list = list.trim_start_matches('\u{feff}').trim();
    if !list.contains(char::is_whitespace) {
        return Some(list);
    }
    list.lines().find_map(|line| {
        let tagged =
            line.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(") = ")).map(|(name, hash)| (hash, name));
        let (hash, name) = tagged.or_else(|| line.trim().split_once(char::is_whitespace))?;
        (name.trim().trim_start_matches('*').trim_start_matches("./") == file).then_some(hash)
    })
}
