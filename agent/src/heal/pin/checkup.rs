//! A pin is a health check: the units that the run wants started must be up, and stay up.

use std::io;

use hostwright_host::Link;
use hostwright_modules::{self as modules, Healing};
use hostwright_proto::{Checkup, Entry};

use crate::heal::units;

pub(crate) fn checkup(request: &Checkup, link: &dyn Link) -> io::Result<()> {
    let ran = super::fetch_draft(request.ran.as_ref(), link)?.entries;
    let is_module = |entry: &&Entry| entry.task.as_ref().is_some_and(|task| modules::healing(task) != Healing::Command);
    let by_modules = units::wanted(ran.iter().filter(is_module));
    let mut down = units::watch(&units::wanted(&ran), None);
    // A script may have passed over its own line, so there only a failure counts.
    down.retain(|down| !down.is_clean || by_modules.contains(&down.unit));
    let down = Vec::from_iter(down.into_iter().map(|down| down.why));
    if down.is_empty() {
        return Ok(());
    }
    Err(io::Error::other(format!("the run leaves a unit down that it wants started: {}", down.join("; "))))
}
