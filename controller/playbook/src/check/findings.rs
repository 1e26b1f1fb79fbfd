//! What `check` has found, each thing once, in the order of the files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hostwright_lang::{Error, ErrorKind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// No mistake: it says that a task is bridged.
    Note,
    Warning,
    Error,
}

type Place = Option<(PathBuf, usize, usize)>;

#[derive(Default)]
pub struct Findings {
    all: BTreeMap<(Place, String), (Severity, Error)>,
    has_sealed_files: bool,
    /// The task at hand may never run, so what is wrong with it is a warning.
    pub(super) is_in_doubt: bool,
}

impl Findings {
    pub fn add(&mut self, severity: Severity, error: Error) {
        // With no password an encrypted file cannot be checked, but nothing is known to be wrong with it.
        let severity = if error.kind() == ErrorKind::Vault { Severity::Warning } else { self.at_most(severity) };
        self.has_sealed_files |= error.kind() == ErrorKind::Vault;
        let place = error.pos().map(|pos| (pos.path().to_owned(), pos.line(), pos.column()));
        let (known, _) = self.all.entry((place, error.message().to_owned())).or_insert((severity, error));
        *known = severity.max(*known);
    }

    pub(super) fn at_most(&self, severity: Severity) -> Severity {
        if self.is_in_doubt { severity.min(Severity::Warning) } else { severity }
    }

    pub(super) fn note_sealed_file(&mut self) {
        self.has_sealed_files = true;
    }

    /// Whether some file could not be decrypted.
    pub(super) fn has_sealed_files(&self) -> bool {
        self.has_sealed_files
    }

    pub fn of(&self, severity: Severity) -> impl Iterator<Item = &Error> {
        self.all.values().filter(move |(known, _)| *known == severity).map(|(_, error)| error)
    }
}
