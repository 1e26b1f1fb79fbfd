//! Keeps an enrolled host as its baselines say.
//!
//! - `pin` turns a run's draft into a baseline, and `store` keeps it. One ledger names the current baselines, the
//!   suspended claims and the owed handlers.
//! - `check` is the healer. It looks at the `plan`'s steps, each through a `module_call` that runs as the task's user.
//! - `units` sees whether services stay up, after a repair and at the end of a pinning run.
//! - `runs` is what an ordinary run does here: it takes the `lock`, and suspends what it changes or wants otherwise.
//! - `undone` is its part in an undo, and `kept` moves an earlier release's copies into the history.
//! - `steer` and `status` answer people, through the controller or the `command` line on the host.
//!
//! Each of these works in a short-lived process, so all state is in files.

mod check;
pub(crate) mod claims;
pub(crate) mod command;
pub mod commits;
mod facts;
pub(crate) mod fault;
pub(crate) mod kept;
mod lock;
mod log;
mod marks;
mod metrics;
mod module_call;
mod mounts;
mod owners;
mod pauses;
mod pin;
mod plan;
pub mod report;
pub(crate) mod reserved;
pub(crate) mod runs;
pub(crate) mod secrets;
mod status;
mod steer;
pub(crate) mod store;
pub(crate) mod undone;
mod units;
pub(crate) mod verbs;

use std::io;

pub(crate) use check::on_timer as timed_check;
pub(crate) use module_call::{ARGUMENT as MODULE_CALL_ARGUMENT, serve as serve_module_call};
pub(crate) use pin::{checkup, pin};
pub(crate) use steer::steer;

use crate::resident::settings::Settings;

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Keeps runs, checks and the verbs of `heal` away while the state is deleted.
pub(crate) fn lock_for_removal() -> io::Result<lock::Held> {
    lock::acquire(&lock::for_healer("`enroll --remove`"))
}

pub(crate) fn is_locked_by(run: &str) -> bool {
    lock::holder().is_ok_and(|holder| holder.is_some_and(|holder| holder.run == run))
}

/// The lock, unless the agent was removed during the wait for it.
fn lock_enrolled(holder: &hostwright_proto::Holder) -> io::Result<lock::Held> {
    lock::acquire(holder).and_then(|held| enrolment().map(|_| held))
}

/// The settings, for a process that is about to use the store.
fn enrolment() -> io::Result<Settings> {
    let settings = Settings::load()?;
    let settings = settings.ok_or_else(|| io::Error::other("this host is not enrolled: run `hostwright enroll`"))?;
    if !nix::unistd::geteuid().is_root() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "only root can see or steer healing: use sudo"));
    }
    Ok(settings)
}
