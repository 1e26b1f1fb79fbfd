//! Errors that end the program, and its exit codes.

use hostwright_lang::{Error, ErrorKind};

/// Ansible's exit codes, and ours.
pub mod exit {
    pub const OK: u8 = 0;
    pub const ERROR: u8 = 1;
    pub const HOSTS_FAILED: u8 = 2;
    pub const HOSTS_UNREACHABLE: u8 = 4;
    pub const INVALID: u8 = 4;
    pub(crate) const BAD_OPTIONS: u8 = 5;
    pub const CHANGED: u8 = 10;
    pub const INTERRUPTED: u8 = 99;
    /// As a shell reports SIGTERM.
    pub const TERMINATED: u8 = 143;
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub error: Error,
    pub status: u8,
}

pub type Outcome<T> = Result<T, Fault>;

impl Fault {
    /// Something is missing or cannot be done, though nothing is written wrongly.
    pub fn failed(error: Error) -> Self {
        Self { error, status: exit::ERROR }
    }

    pub fn bad_options(error: Error) -> Self {
        Self { error, status: exit::BAD_OPTIONS }
    }
}

/// Most errors are mistakes in the project's files.
impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let status = if error.kind() == ErrorKind::Vault { exit::ERROR } else { exit::INVALID };
        Self { error, status }
    }
}

/// Adds "did you mean" to an error about `word`, if a candidate is near.
pub fn with_suggestion<'a>(error: Error, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Error {
    match hostwright_lang::suggest(word, candidates) {
        Some(near) => error.hint(format!("did you mean '{near}'?")),
        None => error,
    }
}
