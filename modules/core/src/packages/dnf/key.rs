//! `rpm_key`, and rpm's keys for `dnf`.
//!
//! A vendor prolongs a key under its old fingerprint. rpm keeps the copy that it has, and refuses packages once that has
//! expired.

use std::fs;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::locks::Lock;
use hostwright_host::program::{Output, Program};
use hostwright_host::stake::Stake;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;

use super::rpm::rpm;
use super::tool;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::live;
use crate::net::download;
use crate::packages::openpgp::{self, Key};

/// The name under which rpm lists each of its keys.
pub(super) const PACKAGE: &str = "gpg-pubkey";

pub struct Observed {
    /// `None` if the task gives an ID.
    content: Option<Vec<u8>>,
    /// The fingerprints of its keys that have not expired.
    valid: Vec<String>,
    trusted: Vec<Entry>,
}

/// One of rpm's database.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) armor: String,
    keys: Vec<Key>,
    has_expired: bool,
}

impl Entry {
    pub(crate) fn holds(&self, id: &str) -> bool {
        self.keys.iter().any(|key| key.answers_to(id))
    }
}

pub enum Change {
    Import(Vec<u8>),
    Erase(String),
    /// The entries that have expired, and the file that prolongs them.
    Renew(Vec<String>, Vec<u8>),
}

impl StateModule for proto::RpmKey {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::RpmKeyResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let content = match self.key() {
            url if download::is_url(url) => Some(download::read(url, self.validate_certs(), context)?),
            id if openpgp::normal_id(id).is_some() => None,
            path => Some(fs::read(path).cannot("read the key", path)?),
        };
        let keys = openpgp::primary_keys_at(content.as_deref().unwrap_or_default(), jiff::Timestamp::now().as_second());
        let valid = keys.filter(|(_, is_valid)| *is_valid).map(|(key, _)| key.fingerprint).collect();
        Ok(Observed { content, valid, trusted: trusted("/", context)? })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let shown = download::without_credentials(self.key());
        let ids: Vec<String> = match &seen.content {
            None => openpgp::normal_id(self.key()).into_iter().collect(),
            Some(content) => {
                let keys = openpgp::keys(content);
                if keys.is_empty() {
                    refuse!("{shown} is not a public key");
                }
                check_fingerprints(self, &keys)?;
                keys.into_iter().filter(|key| key.is_primary).map(|key| key.fingerprint).collect()
            }
        };
        if self.state() == Presence::Absent {
            let entries = seen.trusted.iter().filter(|entry| ids.iter().any(|id| entry.holds(id)));
            return Ok(entries.map(|entry| Change::Erase(entry.name.clone())).collect());
        }
        let is_prolonged = |entry: &&Entry| entry.has_expired && seen.valid.iter().any(|id| entry.holds(id));
        let prolonged = Vec::from_iter(seen.trusted.iter().filter(is_prolonged).map(|entry| entry.name.clone()));
        match &seen.content {
            Some(content) if !prolonged.is_empty() => Ok(vec![Change::Renew(prolonged, content.clone())]),
            _ if ids.iter().all(|id| seen.trusted.iter().any(|entry| entry.holds(id))) => Ok(Vec::new()),
            Some(content) => Ok(vec![Change::Import(content.clone())]),
            None => refuse!("rpm does not have the key {shown}: to import it, give its file or URL"),
        }
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let claim = resource("rpm key", download::without_credentials(self.key()));
        let effect = match change {
            Change::Import(_) => Effect::create(claim),
            Change::Erase(_) => Effect::delete(claim),
            Change::Renew(..) => {
                return vec![Effect::update(claim).journalled().because("rpm's copy of the key has expired")];
            }
        };
        vec![effect.journalled().because("rpm's keys are not as wanted")]
    }

    fn at_stake(&self, change: &Change, seen: &Observed, _: &Context) -> Vec<Stake> {
        let keys = match change {
            Change::Import(content) | Change::Renew(_, content) => openpgp::keys(content),
            Change::Erase(name) => {
                let erased = seen.trusted.iter().filter(|entry| entry.name == *name);
                erased.flat_map(|entry| openpgp::keys(entry.armor.as_bytes())).collect()
            }
        };
        let primary = keys.into_iter().filter(|key| key.is_primary);
        primary.map(|key| Stake::live(resource(live::RPM_KEY, key.fingerprint), None)).collect()
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        tool::wait_for_others(&proto::Dnf::default(), door)?;
        match change {
            Change::Erase(name) => erase(name, "/", door),
            Change::Import(content) => import(content, door),
            Change::Renew(names, content) => {
                names.iter().try_for_each(|name| erase(name, "/", door))?;
                import(content, door)
            }
        }
    }

    /// The keys are in rpm's database.
    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::packages()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("rpm key", download::without_credentials(self.key()))]
    }
}

impl Healable for proto::RpmKey {
    fn healing(&self) -> Healing {
        if download::is_url(self.key()) && !self.key().starts_with("file:") {
            return Healing::Uncovered("it reads its key from an address");
        }
        Healing::Repaired
    }
}

pub(crate) fn trusted(root: &str, context: &Context) -> Result<Vec<Entry>> {
    // It fails when there is no key at all.
    let listed = rpm(root, context)?
        .args(["--queryformat", r"%{NAME}-%{VERSION}-%{RELEASE}\t%{DESCRIPTION}\f", PACKAGE])
        .run()?;
    let now = jiff::Timestamp::now().as_second();
    let entry = |(name, key): (&str, &str)| Entry {
        name: name.into(),
        armor: key.into(),
        keys: openpgp::keys(key.as_bytes()),
        has_expired: !openpgp::is_valid_at(key.as_bytes(), now),
    };
    Ok(listed.stdout.split('\x0c').filter_map(|entry| entry.split_once('\t')).map(entry).collect())
}

pub(crate) fn erase(name: &str, root: &str, door: &Door) -> Result<()> {
    Program::tool("rpm", door)?.args(["--root", root, "--erase", "--allmatches", name]).check().map(drop)
}

pub(crate) fn import(content: &[u8], door: &Door) -> Result<()> {
    // What was checked is what is imported, whatever has become of its source.
    let folder = WorkFolder::private()?;
    Program::tool("rpm", door)?.arg("--import").arg(folder.write("key", content)?).check().map(drop)
}

/// Erases the expired keys that a failed dnf would not import anew, since rpm has them. Gives their entries' names.
pub(super) fn erase_expired(failed: &Output, root: &str, door: &Door) -> Result<Vec<String>> {
    let lines = failed.stdout.lines().chain(failed.stderr.lines());
    let named = lines.filter_map(|line| line.strip_suffix(") is already installed")?.rsplit_once('('));
    let ids = Vec::from_iter(named.filter_map(|(_, id)| openpgp::normal_id(id)));
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut erased = Vec::new();
    for entry in trusted(root, door)? {
        if entry.has_expired && ids.iter().any(|id| entry.holds(id)) {
            erase(&entry.name, root, door)?;
            erased.push(entry.name);
        }
    }
    Ok(erased)
}

/// rpm imports every key of a file, so one right key must not vouch for the others.
fn check_fingerprints(task: &proto::RpmKey, keys: &[Key]) -> Result<()> {
    let given = task.fingerprint.iter().map(|written| written.replace(' ', "").to_uppercase());
    let given: Vec<_> = given.filter(|fingerprint| !fingerprint.is_empty()).collect();
    if !given.is_empty() {
        for family in keys.chunk_by(|_, next| !next.is_primary) {
            if !family.iter().any(|key| given.contains(&key.fingerprint)) {
                refuse!("the file has the key {}, which is not among the given fingerprints", family[0].fingerprint);
            }
        }
    }
    Ok(())
}
