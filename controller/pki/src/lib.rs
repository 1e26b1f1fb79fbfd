//! The certificate authority, and the credentials that it issues to controllers.
//!
//! An `authority` is a folder: its own key, a `ledger` of what it has issued and revoked, and a `credential` for the
//! person who made it. `profile` says what each kind of certificate may do.

mod authority;
mod credential;
mod ledger;
mod profile;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use authority::Authority;
pub use credential::Credential;
use hostwright_common::config::{Config, Setting};
use hostwright_common::paths::cannot;
use hostwright_lang::{Error, Result};
use jiff::Timestamp;
pub use profile::server_name;
use x509_cert::Certificate;
use x509_cert::der::Decode;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const OWN_CREDENTIAL: &str = "identity.pem";

/// Where the authority is, or would be.
pub fn folder(config: &Config) -> PathBuf {
    config.path(Setting::Pki).unwrap_or_else(|| {
        let data = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        data.unwrap_or_else(|| hostwright_common::paths::expand("~/.local/share")).join("hostwright/pki")
    })
}

/// The file of the credential that this controller shows to hosts.
pub fn credential_file(config: &Config) -> Result<PathBuf> {
    // Any message that named this "file" would print the key.
    if config.text(Setting::Identity).is_some_and(|text| text.contains("-----") || text.contains('\n')) {
        let error = Error::new("HOSTWRIGHT_IDENTITY holds a credential's text, and must name its file");
        return Err(error.hint("in GitLab, set the variable's type to File"));
    }
    Ok(config.path(Setting::Identity).unwrap_or_else(|| folder(config).join(OWN_CREDENTIAL)))
}

/// When a certificate in DER expires.
pub fn expiry(certificate: &[u8]) -> Result<Timestamp> {
    let parsed = Certificate::from_der(certificate).ok();
    let end = parsed
        .and_then(|parsed| Timestamp::try_from(parsed.tbs_certificate().validity().not_after.to_system_time()).ok());
    end.ok_or_else(|| Error::new("the certificate is damaged"))
}

pub fn date(moment: Timestamp) -> String {
    moment.strftime("%Y-%m-%d").to_string()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Replace,
    Refuse,
}

/// Writes a whole file or none, for its owner alone.
pub fn write_private(path: &Path, text: &str, existing: Existing) -> Result<()> {
    let write = || {
        let mut draft = hostwright_host::files::draft::Draft::of(path, 0o600)?;
        draft.file().write_all(text.as_bytes())?;
        draft.file().sync_all()?;
        if existing == Existing::Replace { draft.replace() } else { draft.create(path) }?;
        draft.sync_folder()
    };
    write().map_err(cannot("write", path))
}

/// A file's content, if the file exists.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(cannot("read", path)),
    }
}
