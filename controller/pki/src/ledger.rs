//! The credentials that an authority has issued, and which of them are revoked.

use std::path::Path;

use hostwright_lang::{Error, Result};
use serde::{Deserialize, Serialize};

use super::Existing;

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Ledger {
    version: u64,
    pub(super) credentials: Vec<Entry>,
}

/// One that another copy of the authority issued has only its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub name: Option<String>,
    pub expires: Option<String>,
    pub revoked: bool,
}

impl Ledger {
    pub(super) fn load(path: &Path) -> Result<Self> {
        let Some(bytes) = super::read(path)? else { return Ok(Self { version: VERSION, credentials: Vec::new() }) };
        Self::parse(&bytes).map_err(|error| error.context(format_args!("cannot use {}", path.display())))
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let damaged = |error| Error::new(format!("it is damaged ({error})")).hint("restore it from a backup");
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let json: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if let Some(version) = json["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(Error::new(format!("it was written by a newer hostwright (format {version})")));
        }
        serde_json::from_value(json).map_err(damaged)
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        super::write_private(path, &self.to_json()?, Existing::Replace)
    }

    fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self).map_err(|error| Error::new(error.to_string()))? + "\n")
    }

    /// Revokes the credential with this id, or all those of this name, and returns them.
    pub(super) fn revoke(&mut self, wanted: &str) -> Result<Vec<Entry>> {
        let id = wanted.to_ascii_lowercase();
        let is_wanted = |entry: &Entry| entry.id == id || entry.name.as_deref() == Some(wanted);
        if !self.credentials.iter().any(is_wanted) {
            if !is_id(&id) {
                let names =
                    std::collections::BTreeSet::from_iter(self.credentials.iter().flat_map(|entry| &entry.name));
                let names = Vec::from_iter(names.into_iter().cloned()).join(", ");
                let error = Error::new(format!("this authority has issued no credential named '{wanted}'"));
                return Err(error.hint(format!("give a credential's whole id, or one of these names: {names}")));
            }
            self.credentials.push(Entry { id: id.clone(), name: None, expires: None, revoked: true });
        }
        let revoke = |entry: &mut Entry| {
            entry.revoked = true;
            entry.clone()
        };
        Ok(self.credentials.iter_mut().filter(|entry| is_wanted(entry)).map(revoke).collect())
    }
}

fn is_id(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_format_still_loads() {
        let text = include_str!("ledger-1.json");
        let ledger = Ledger::parse(format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")).as_bytes()).unwrap();
        assert!(matches!(&ledger.credentials[..], [Entry { revoked: true, name: Some(name), .. }] if name == "gitlab"));
        assert_eq!(ledger.to_json().unwrap(), text);
        assert!(Ledger::parse(br#"{"version": 2}"#).err().unwrap().message().contains("newer hostwright"));
    }
}
