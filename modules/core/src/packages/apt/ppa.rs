//! Launchpad's personal package archives.

use std::fs;

use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::text::assigned;
use serde::Deserialize;

use crate::net::download;
use crate::packages::openpgp;

#[derive(Clone)]
pub struct Ppa {
    owner: String,
    name: String,
    codename: String,
}

impl Ppa {
    /// From what follows `ppa:`.
    pub(super) fn new(written: &str, codename: Option<&str>) -> Result<Self> {
        let (owner, name) = written.split_once('/').unwrap_or((written, "ppa"));
        let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
        let own = || assigned(&release, "UBUNTU_CODENAME").or_else(|| assigned(&release, "VERSION_CODENAME"));
        let Some(codename) = codename.or_else(own) else { refuse!("this host has no codename: give one for the PPA") };
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
        if ![owner, name, codename].into_iter().all(is_word) {
            refuse!("a PPA is written ppa:OWNER/NAME, and its codename is one word");
        }
        Ok(Self { owner: owner.into(), name: name.into(), codename: codename.into() })
    }

    pub(super) fn line(&self) -> String {
        format!("deb https://ppa.launchpadcontent.net/{}/{}/ubuntu {} main", self.owner, self.name, self.codename)
    }

    /// What the names of its files are made from.
    pub(super) fn title(&self) -> String {
        format!("ppa {} {} {}", self.owner, self.name, self.codename)
    }

    /// Its signing key, armoured.
    pub(super) fn key(&self, verify: bool, context: &Context) -> Result<String> {
        let address = format!("https://api.launchpad.net/1.0/~{}/+archive/{}", self.owner, self.name);
        let about = serde_json::from_slice::<About>(&download::read(&address, verify, context)?);
        let Some(id) = about.ok().and_then(|about| openpgp::normal_id(&about.signing_key_fingerprint)) else {
            refuse!("{address} names no signing key");
        };
        let address = format!("https://keyserver.ubuntu.com/pks/lookup?op=get&options=mr&search=0x{id}");
        let key = download::read(&address, verify, context)?;
        let keys = openpgp::keys(&key);
        if keys.is_empty() || keys.iter().any(|key| key.is_primary && key.fingerprint != id) {
            refuse!("the key server did not answer with the key {id} alone");
        }
        Ok(String::from_utf8_lossy(&key).into_owned())
    }
}

/// Launchpad's page on an archive.
#[derive(Deserialize)]
struct About {
    signing_key_fingerprint: String,
}
