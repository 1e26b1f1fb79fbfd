//! Services, kernel settings, and the host's name, time and language.

mod cron;
mod getent;
mod hostname;
mod locale_gen;
mod ping;
mod service_facts;
pub(crate) mod sysctl;
pub(crate) mod systemd;
pub(crate) mod systemd_socket;
mod timezone;
pub(crate) mod tool_failure;
pub mod unit_state;
mod wait_for;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use hostwright_host::failure::{Attempt, Result};
use hostwright_host::text;

pub(crate) fn runs_systemd() -> bool {
    Path::new("/run/systemd/system").exists()
}

/// A text file of the system's. One that is missing is empty, and one that cannot be read is an error.
pub fn read_or_empty(path: impl AsRef<Path>) -> Result<String> {
    match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        content => Ok(text::decode(&content.cannot("read", path)?)),
    }
}
