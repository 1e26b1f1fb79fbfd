//! `rpm_key`.

use std::fs;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::Presence;

use super::rpm::rpm;
use super::tool;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::net::download;
use crate::packages::openpgp::{self, Key};

/// The name under which rpm lists each of its keys.
pub(super) const PACKAGE: &str = "gpg-pubkey";

pub struct Observed {
    /// `None` if the task gives an ID.
    content: Option<Vec<u8>>,
    /// Each entry of the database, with its keys.
    trusted: Vec<(String, Vec<Key>)>,
}

pub enum Change {
    Import(Vec<u8>),
    Erase(String),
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
        // It fails when there is no key at all.
        let listed = rpm("/", context)?
            .args(["--queryformat", r"%{NAME}-%{VERSION}-%{RELEASE}\t%{DESCRIPTION}\f", PACKAGE])
            .run()?;
        let entries = listed.stdout.split('\x0c').filter_map(|entry| entry.split_once('\t'));
        Ok(Observed {
            content,
            trusted: entries.map(|(name, key)| (name.into(), openpgp::keys(key.as_bytes()))).collect(),
        })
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
        let holds = |keys: &[Key], id: &String| keys.iter().any(|key| key.answers_to(id));
        if self.state() == Presence::Absent {
            let entries = seen.trusted.iter().filter(|(_, keys)| ids.iter().any(|id| holds(keys, id)));
            return Ok(entries.map(|(name, _)| Change::Erase(name.clone())).collect());
        }
        match &seen.content {
            _ if ids.iter().all(|id| seen.trusted.iter().any(|(_, keys)| holds(keys, id))) => Ok(Vec::new()),
            Some(content) => Ok(vec![Change::Import(content.clone())]),
            None => refuse!("rpm does not have the key {shown}: to import it, give its file or URL"),
        }
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let claim = resource("rpm key", download::without_credentials(self.key()));
        let effect = match change {
            Change::Import(_) => Effect::create(claim),
            Change::Erase(_) => Effect::delete(claim),
        };
        vec![effect.because("rpm's keys are not as wanted")]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        tool::wait_for_others(&proto::Dnf::default(), door)?;
        let rpm = Program::tool("rpm", door)?;
        match change {
            Change::Erase(name) => rpm.args(["--erase", "--allmatches", name]).check().map(drop),
            Change::Import(content) => {
                // What was checked is what is imported, whatever has become of its source.
                let folder = WorkFolder::private()?;
                rpm.arg("--import").arg(folder.write("key", content)?).check().map(drop)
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
