//! What `check` has found, each thing once, in the order of the files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hostwright_lang::{Error, ErrorKind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    Warning,
    Error,
}

type Place = Option<(PathBuf, usize, usize)>;

#[derive(Default)]
pub(crate) struct Findings(BTreeMap<(Place, String), (Severity, Error)>);

impl Findings {
    pub(crate) fn add(&mut self, severity: Severity, error: Error) {
        // With no password an encrypted file cannot be checked, but nothing is known to be wrong with it.
        let severity = if error.kind() == ErrorKind::Vault { Severity::Warning } else { severity };
        let place = error.pos().map(|pos| (pos.path().to_owned(), pos.line(), pos.column()));
        let (known, _) = self.0.entry((place, error.message().to_owned())).or_insert((severity, error));
        *known = severity.max(*known);
    }

    /// Whether some file could not be decrypted.
    pub(super) fn has_sealed_files(&self) -> bool {
        self.0.values().any(|(_, error)| error.kind() == ErrorKind::Vault)
    }

    pub(crate) fn of(&self, severity: Severity) -> impl Iterator<Item = &Error> {
        self.0.values().filter(move |(known, _)| *known == severity).map(|(_, error)| error)
    }
}
