//! Reading subjects as they are now, comparing readings, and putting the difference of two into words.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use hostwright_host::acting::Actor;
use hostwright_host::claim::Claim;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::checksum::copy_hashing;
use hostwright_host::files::node::Kind;
use hostwright_host::files::state::{self, Found};
use hostwright_host::{Context, Environment, Intent};
use hostwright_modules::live;
use hostwright_ostext::{from_os, to_path};
use hostwright_proto::{self as proto, PathState, Reading, Subject};
use prost::Message;

use super::store::limits::CHANGE_LIMIT;
use crate::account;

/// Tells one subject from another. A path's sorts after its folder's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Path(PathBuf),
    /// With its user, since each has its own units.
    Live(u32, Vec<u8>),
}

impl Key {
    pub(crate) fn of(reading: &Reading, uid: u32) -> Self {
        match claim(reading) {
            Some(Claim::File(path)) => Self::Path(to_path(path)),
            _ => Self::Live(uid, reading.subject.as_ref().map(Message::encode_to_vec).unwrap_or_default()),
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }
}

pub(crate) fn claim(reading: &Reading) -> Option<&Claim> {
    reading.subject.as_ref()?.claim.as_ref()?.kind.as_ref()
}

pub(crate) fn word(reading: &Reading) -> String {
    crate::heal::claims::word(&proto::Claim { kind: claim(reading).cloned() })
}

pub(crate) fn of_path(path: &Path, state: Option<PathState>) -> Reading {
    let claim = Some(proto::Claim { kind: Some(Claim::File(from_os(path))) });
    Reading { subject: Some(Subject { claim, task: None }), path: state, ..Reading::default() }
}

pub(crate) fn kind(reading: &Reading) -> Option<Kind> {
    reading.path.as_ref().map(state::kind)
}

/// Whether all that is at stake of a path is the attributes of a file that was there.
pub(crate) fn is_unread_file(reading: &Reading) -> bool {
    reading.path.as_ref().is_some_and(|found| state::kind(found) == Kind::File && found.sha256.is_empty())
}

pub(crate) fn is_empty_file(reading: &Reading) -> bool {
    reading.path.as_ref().is_some_and(|found| state::kind(found) == Kind::File && found.size == 0)
}

pub(crate) fn is_same(one: &Reading, other: &Reading) -> bool {
    one.properties == other.properties && state::is_same(one.path.as_ref(), other.path.as_ref())
}

/// How a path is now. A file is hashed only `with_content`.
pub(crate) fn look(path: &Path, with_content: bool) -> Result<Reading> {
    let Some(mut found) = Found::at(path)? else { return Ok(of_path(path, None)) };
    if with_content && state::kind(&found.state) == Kind::File {
        found.state.sha256 = hash(&found).cannot("read", path)?;
    }
    Ok(of_path(path, Some(found.state)))
}

/// One that is too large to keep is known by its size and time.
fn hash(found: &Found) -> io::Result<Vec<u8>> {
    let PathState { size, modified_seconds, modified_nanoseconds, .. } = found.state;
    match size > CHANGE_LIMIT {
        true => {
            let words = format!("{size} {modified_seconds} {modified_nanoseconds}");
            copy_hashing(&mut words.as_bytes(), &mut io::sink())
        }
        false => copy_hashing(&mut found.open()?.take(size), &mut io::sink()),
    }
}

/// The paths below a folder, parents first, and no more than one past the limit.
pub(crate) fn below(top: &Path, limit: usize) -> Result<Vec<PathBuf>> {
    let (mut all, mut next) = (vec![top.to_owned()], 0);
    while next < all.len() && all.len() <= limit + 1 {
        let folder = all[next].clone();
        next += 1;
        if folder.symlink_metadata().is_ok_and(|found| found.is_dir())
            && let Some(found) = Found::at(&folder)?
        {
            all.extend(found.names().cannot("list", &folder)?.into_iter().map(|name| folder.join(name)));
        }
    }
    all.remove(0);
    all.truncate(limit + 1);
    Ok(all)
}

/// How subjects other than paths are now. None for one of no known kind.
pub(crate) fn look_live(subjects: &[&Subject], context: &Context) -> Vec<Option<Reading>> {
    if subjects.is_empty() {
        return Vec::new();
    }
    let reading = |(subject, read): (&&Subject, Option<Result<live::Properties>>)| {
        let subject = Some((*subject).clone());
        Some(match read? {
            Ok(properties) => Reading { subject, properties, ..Reading::default() },
            Err(failure) => Reading { subject, unkept: failure.msg, ..Reading::default() },
        })
    };
    subjects.iter().zip(live::read(subjects, context)).map(reading).collect()
}

/// Reads and sets things outside any task, with the rights and variables of one user.
pub(crate) struct Deputy {
    pub(crate) actor: Actor,
    environment: Environment,
}

impl Deputy {
    pub(crate) fn of(uid: u32) -> Result<Self> {
        let login = account::login_environment(&format!("#{uid}")).unwrap_or_default();
        let environment = login.into_iter().map(|(name, value)| (name, from_os(value))).collect();
        Ok(Self { actor: Actor::of(uid)?, environment })
    }

    pub(crate) fn context(&self, intent: Intent) -> Context<'_> {
        Context { environment: &self.environment, ..Context::unlinked(intent) }
    }

    pub(crate) fn look_live(&self, readings: &[&Reading]) -> Result<Vec<Option<Reading>>> {
        let unknown = Subject::default();
        let subjects = Vec::from_iter(readings.iter().map(|reading| reading.subject.as_ref().unwrap_or(&unknown)));
        self.actor.does(|| Ok(look_live(&subjects, &self.context(Intent::Preview))))
    }
}

/// The effect of going from one reading to another.
pub(crate) fn effect(from: &Reading, to: &Reading) -> Option<proto::Effect> {
    let (subject, claim) = (from.subject.as_ref()?, claim(from)?.clone());
    let shown = |reading: &Reading| match &reading.path {
        Some(state) => properties(state),
        None => live::shown(subject, &reading.properties),
    };
    let exists = |reading: &Reading| reading.path.is_some() || !reading.properties.is_empty();
    let has_same_content = from.path.as_ref().zip(to.path.as_ref()).is_some_and(|(a, b)| state::has_same_content(a, b));
    let effect = match (exists(from), exists(to), claim) {
        (false, _, claim) => Effect::create(claim),
        (_, false, claim) => Effect::delete(claim),
        (_, _, Claim::File(path)) if has_same_content => Effect::update(Claim::Path(path)),
        (_, _, claim) => Effect::update(claim),
    };
    Some(proto::Effect { before: shown(from), after: shown(to), ..effect.journalled().into_parts().0 })
}

fn properties(found: &PathState) -> live::Properties {
    let mut all = live::Properties::new();
    let mut add = |name: &str, value: String| all.insert(name.into(), value);
    let kind = match state::kind(found) {
        Kind::Folder => "directory",
        Kind::Link => "link",
        Kind::File | Kind::Special => "file",
    };
    add("state", kind.into());
    add("mode", format!("{:04o}", found.mode & 0o7777));
    add("owner", found.uid.to_string());
    add("group", found.gid.to_string());
    if !found.target.is_empty() {
        add("src", found.target.clone());
    }
    all
}
