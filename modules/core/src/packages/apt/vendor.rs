//! The apt repository of a node module. It gives way to an entry that the host has, since two could stop apt.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_host::claim::Claim;
use hostwright_host::config_file::{ConfigFile, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::{Context, Environment, expand, step, text};
use hostwright_proto as proto;

use super::{auth, sources};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::net::download;
use crate::packages::{logins, openpgp};

pub struct Observed {
    own: ConfigFile,
    login: ConfigFile,
    /// Another file lists the repository.
    is_adopted: bool,
    /// A key file that is missing or has expired, and the key for it.
    renewal: Option<(ConfigFile, Vec<u8>)>,
}

impl StateModule for proto::AptSource {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::PartResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let own = ConfigFile::observe(path(self), Some(&with_mode(0o644)), context)?;
        let mut entries = sources::all_entries()?;
        entries.retain(|entry| entry.file != own.path && entry.is_for(&self.uri, &self.suite));
        let adopted = entries.iter().find(|entry| !entry.signed_by.is_empty()).or(entries.first());
        let key_path = match adopted {
            _ if self.key.is_none() => None,
            None => Some(key_path(self)),
            Some(entry) if entry.signed_by.is_empty() => check_trusted(self, &entry.file, context).map(|()| None)?,
            // It may also be a fingerprint, a list or the key itself.
            Some(entry) => Some(entry.signed_by.clone()).filter(|path| path.starts_with('/') && !path.contains(' ')),
        };
        let has_moved = adopted.is_none() && own.text() != paragraph(self)?;
        let key_file = key_path.map(|path| ConfigFile::observe(path, None, context)).transpose()?;
        let now = jiff::Timestamp::now().as_second();
        let stale = key_file.filter(|file| has_moved || !openpgp::is_valid_at(&text::encode(file.text()), now));
        let renewal = stale.map(|file| {
            let file = ConfigFile::observe(file.path, Some(&with_mode(0o644)), context)?;
            fetch_key(self, context).map(|key| (file, key))
        });
        let login = auth::observe(&login_name(self), context)?;
        Ok(Observed { own, login, is_adopted: adopted.is_some(), renewal: renewal.transpose()? })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        if let Some((file, key)) = &seen.renewal {
            // apt goes by the file's name.
            let wants_armour = file.path.extension().is_some_and(|extension| extension == "asc");
            if wants_armour && !openpgp::is_armoured(key) {
                refuse!("{} needs an armoured key: give mirror_key as one", file.path.display());
            }
            changes = file.write(&text::decode(&if wants_armour { key.clone() } else { openpgp::binary(key) }))?;
        }
        changes.extend(auth::store(&seen.login, [self.uri.as_str()])?);
        changes.extend(if seen.is_adopted { seen.own.remove()? } else { seen.own.write(&paragraph(self)?)? });
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context).map_diff(logins::hide)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        change.apply(door).map(drop)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let login = auth::has_login(&self.uri).then(|| auth::path(&login_name(self)));
        [path(self), key_path(self)].into_iter().chain(login).map(Claim::File).collect()
    }
}

impl Healable for proto::AptSource {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

fn path(task: &proto::AptSource) -> String {
    format!("{}/hostwright-{}.sources", sources::FOLDER, task.name)
}

fn login_name(task: &proto::AptSource) -> String {
    format!("node-{}", task.name)
}

fn key_path(task: &proto::AptSource) -> String {
    format!("/etc/apt/keyrings/hostwright-{}.gpg", task.name)
}

fn paragraph(task: &proto::AptSource) -> Result<String> {
    let uri = auth::bare(&task.uri);
    let (uri, suite) = (step::name("mirror", &uri)?, step::name("the suite", &task.suite)?);
    let mut text = format!("Types: deb\nURIs: {uri}\nSuites: {suite}\n");
    if !task.components.is_empty() {
        text += &format!("Components: {}\n", task.components.join(" "));
    }
    if let Some(key) = &task.key {
        // The key is fetched again when this line changes.
        let origin = download::without_credentials(step::name("mirror_key", key)?);
        text += &format!("Signed-By: {}\nX-Key-From: {origin}\n", key_path(task));
    }
    Ok(text)
}

fn fetch_key(task: &proto::AptSource, context: &Context) -> Result<Vec<u8>> {
    let hint = |msg| format!("{msg}; on a closed network, give mirror and mirror_key, or install: false");
    let key = download::read(task.key(), true, context);
    let key = key.map_err(|failure| hostwright_host::failure::Failure { msg: hint(failure.msg), ..failure })?;
    if openpgp::keys(&key).is_empty() {
        refuse!("{} is not a public key", download::without_credentials(task.key()));
    }
    Ok(key)
}

/// An entry with no `signed-by` works only if the host trusts the key for every repository.
fn check_trusted(task: &proto::AptSource, file: &Path, context: &Context) -> Result<()> {
    let uri = auth::bare(&task.uri);
    let address = uri.split_once("://").map_or("", |(_, rest)| rest).trim_end_matches('/').replace('/', "_");
    if !expand::glob("/var/lib/apt/lists".as_ref(), &format!("{address}_*Release")).is_empty() {
        return Ok(());
    }
    let wanted = openpgp::keys(&fetch_key(task, context)?);
    let keyrings = expand::glob("/etc/apt/trusted.gpg.d".as_ref(), "*");
    let keyrings = keyrings.into_iter().chain([PathBuf::from("/etc/apt/trusted.gpg")]);
    let mut trusted = keyrings.flat_map(|keyring| openpgp::keys(&fs::read(keyring).unwrap_or_default()));
    if !trusted.any(|key| wanted.contains(&key)) {
        refuse!(
            "{} lists {} with no signed-by, and the host does not trust its key: remove that entry, or name the key in it",
            file.display(),
            download::without_credentials(&task.uri)
        );
    }
    Ok(())
}
