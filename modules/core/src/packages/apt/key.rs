//! `apt_key`.

use std::fs;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::stake::Stake;
use hostwright_host::{Context, Environment, Intent, expand};
use hostwright_proto as proto;
use proto::Presence;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::net::download;
use crate::packages::openpgp;

pub struct Observed {
    trusted: Vec<String>,
    /// The task's `id`, or those of the keys in its source.
    ids: Vec<String>,
    /// The source, if it had to be read.
    content: Option<Vec<u8>>,
}

pub enum Change {
    Add { id: String, content: Option<Vec<u8>> },
    Delete(String),
}

impl StateModule for proto::AptKey {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::AptKeyResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let trusted = trusted(self, context)?;
        if !self.id().is_empty() {
            let Some(id) = openpgp::normal_id(self.id()) else {
                refuse!("id must be 8, or at least 16, hexadecimal digits")
            };
            return Ok(Observed { trusted, ids: vec![id], content: None });
        }
        let content = source(self, context)?;
        let ids = openpgp::keys(&content).iter().filter(|key| key.is_primary).map(|key| key.id().into()).collect();
        Ok(Observed { trusted, ids, content: Some(content) })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let Some(first) = seen.ids.first() else { refuse!("what was given is not a public key") };
        report.returns = proto::AptKeyResult {
            id: Some(if self.id().is_empty() { first } else { self.id() }.into()),
            key_id: Some(first.clone()),
            fp: Some(tail(first, 16).into()),
            short_id: Some(tail(first, 8).into()),
            before: seen.trusted.iter().map(|id| tail(id, first.len()).into()).collect(),
            after: None,
        };
        Ok(if self.state() == Presence::Absent {
            seen.ids.iter().filter(|id| holds(&seen.trusted, id)).cloned().map(Change::Delete).collect()
        } else {
            // As in Ansible, the first key stands for its file, which often has expired ones after it.
            let add = Change::Add { id: first.clone(), content: seen.content.clone() };
            (!holds(&seen.trusted, first)).then_some(add).into_iter().collect()
        })
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let effect = match change {
            Change::Add { id, .. } => Effect::create(resource("apt key", tail(id, 16))),
            Change::Delete(id) => Effect::delete(resource("apt key", tail(id, 16))),
        };
        vec![effect.journalled().because("apt's keys are not as wanted")]
    }

    /// gpg keeps the keyring that it replaces beside it.
    fn at_stake(&self, _: &Change, _: &Observed, context: &Context) -> Vec<Stake> {
        let keyring = expand::text(self.keyring.as_deref().unwrap_or("/etc/apt/trusted.gpg"), context.environment);
        let others = self.keyring.is_none().then(|| "/etc/apt/trusted.gpg.d".into());
        [format!("{keyring}~"), keyring].into_iter().chain(others).map(Stake::tree).collect()
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let tool = apt_key(self, door)?;
        let (id, program) = match (change, &self.keyserver) {
            (Change::Delete(id), _) => (id, tool.args(["del", id])),
            (Change::Add { id, .. }, Some(server)) => {
                // gpg takes a proxy only as an argument, which any user can read.
                let proxy = expand::variable("http_proxy", door.environment);
                if proxy.as_ref().is_some_and(|proxy| proxy.contains('@')) {
                    refuse!("a keyserver cannot be reached through a proxy with a password: fetch the key by `url`");
                }
                let proxy = proxy.map(|proxy| format!("--keyserver-options=http-proxy={proxy}"));
                let tool = tool.args(["adv", "--no-tty"]).args(proxy);
                (id, tool.args(["--keyserver", server, "--recv-keys", id]))
            }
            (Change::Add { id, content }, None) => {
                let content = content.clone().map_or_else(|| source(self, door), Ok)?;
                if !openpgp::keys(&content).iter().any(|key| key.answers_to(id)) {
                    refuse!("what was given does not have the key {id}");
                }
                (id, tool.args(["add", "-"]).input(content))
            }
        };
        program.check()?;
        match (change, holds(&trusted(self, door)?, id)) {
            (Change::Add { .. }, false) => refuse!("the key {id} was added, but it has expired"),
            (Change::Delete(_), true) => refuse!("apt-key did not remove {id}: give the ID of the primary key"),
            _ => Ok(()),
        }
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.changed() && context.intent == Intent::Apply {
            let digits = seen.ids.first().map_or(16, String::len);
            let items = trusted(self, context).unwrap_or_default().iter().map(|id| tail(id, digits).into()).collect();
            report.returns.after = Some(proto::TextList { items });
        }
    }

    /// A refresh must not find the keyring half written.
    fn locks(&self, _: &Context) -> Vec<Lock> {
        vec![Lock::packages()]
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let inline = || openpgp::keys(self.data().as_bytes()).first().map(|key| key.id().into());
        let id = openpgp::normal_id(self.id()).or_else(inline).map(|id| tail(&id, 16).to_owned());
        let name = id.or_else(|| self.file.clone()).unwrap_or_else(|| download::without_credentials(self.url()));
        vec![resource("apt key", self.keyring.iter().fold(name, |name, keyring| format!("{name} in {keyring}")))]
    }
}

impl Healable for proto::AptKey {
    fn healing(&self) -> Healing {
        if self.id().is_empty() && self.url.is_some() {
            return Healing::Uncovered("it reads its key from an address, and has no id");
        }
        Healing::Repaired
    }
}

fn tail(id: &str, digits: usize) -> &str {
    id.get(id.len().saturating_sub(digits)..).unwrap_or(id)
}

fn holds(trusted: &[String], id: &str) -> bool {
    trusted.iter().any(|own| own.ends_with(tail(id, 16)))
}

fn apt_key<'a>(task: &proto::AptKey, context: &Context<'a>) -> Result<Program<'a>> {
    let keyring =
        task.keyring.iter().flat_map(|keyring| ["--keyring".into(), expand::text(keyring, context.environment)]);
    Ok(Program::tool("apt-key", context)?.env("APT_KEY_DONT_WARN_ON_DANGEROUS_USAGE", "1").args(keyring))
}

/// The IDs of the keys and subkeys. An expired one counts only if it is to be removed, so that a renewed one is fetched.
fn trusted(task: &proto::AptKey, context: &Context) -> Result<Vec<String>> {
    // apt-key would make it.
    if task.keyring.as_ref().is_some_and(|keyring| !expand::path(keyring, context.environment).exists()) {
        return Ok(Vec::new());
    }
    let listed = apt_key(task, context)?.args(["adv", "--list-public-keys", "--with-colons"]).check()?.stdout;
    let id = |line: &str| match line.split(':').collect::<Vec<_>>()[..] {
        ["pub" | "sub", validity, _, _, id, ..] if validity != "e" || task.state() == Presence::Absent => {
            Some(id.into())
        }
        _ => None,
    };
    Ok(listed.lines().filter_map(id).collect())
}

fn source(task: &proto::AptKey, context: &Context) -> Result<Vec<u8>> {
    match (&task.data, &task.file, &task.url) {
        (Some(data), ..) => Ok(data.clone().into()),
        (_, Some(file), _) => fs::read(expand::path(file, context.environment)).cannot("read the key", file),
        (.., Some(url)) => download::read(url, task.validate_certs(), context),
        _ => refuse!("give the key as data, file or url, or give its id and a keyserver"),
    }
}
