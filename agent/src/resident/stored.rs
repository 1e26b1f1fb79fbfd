//! JSON files that carry the version of their format.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::paths;

pub(super) struct Format {
    pub(super) file: &'static str,
    pub(super) version: u32,
    /// What to do about a damaged file.
    pub(super) remedy: &'static str,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

impl Format {
    pub(super) fn load<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        paths::read(self.file)?.map(|bytes| self.parse(&bytes)).transpose()
    }

    /// A damaged file is `InvalidData`, and one of a later version is `Unsupported`.
    pub(super) fn parse<T: DeserializeOwned>(&self, bytes: &[u8]) -> io::Result<T> {
        let Self { file, remedy, .. } = self;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let damaged =
            |error| io::Error::new(io::ErrorKind::InvalidData, format!("{file} is damaged ({error}): {remedy}"));
        let Versioned { version, content } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version > self.version {
            let text = format!("{file} was written by a newer hostwright (format {version}): upgrade this one");
            return Err(io::Error::new(io::ErrorKind::Unsupported, text));
        }
        serde_json::from_value(content).map_err(damaged)
    }

    pub(super) fn to_json(&self, content: &impl Serialize) -> io::Result<String> {
        Ok(serde_json::to_string_pretty(&Versioned { version: self.version, content })? + "\n")
    }
}

/// Counts a damaged file as a missing one.
pub(super) fn unless_damaged<T>(loaded: io::Result<Option<T>>) -> io::Result<Option<T>> {
    match loaded {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(None),
        other => other,
    }
}
