//! `run --pin`: the controller's half. The agent decides the classes and stores the baseline.
//!
//! Each step leaves a `note` of the task that it sent, or of why it was skipped. A host's notes, with its handlers
//! rendered but not run, make its `draft`, which is sent when the run is over. `show` prints the answers.
//! `flow` follows what the host has had a say in from one task to the next, and `forgone` what a skipped task
//! would have set.

mod draft;
mod flow;
mod forgone;
mod note;
mod show;

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;

pub(crate) use draft::{Draft, handler};
pub(crate) use flow::{guards_of_pattern, results_left_out};
use hostwright_proto::{Holder, Intention};
pub(crate) use note::{Note, annotate, announce, is_delegated};
pub(crate) use show::show;

static RUN: LazyLock<Holder> = LazyLock::new(|| {
    let started = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ");
    let description = format!("the run of {} at {started}", operator());
    Holder { run: format!("{:032x}", fastrand::u128(..)), description, brief: false }
});

/// This run, as a host's lock knows it.
pub(crate) fn holder() -> Holder {
    RUN.clone()
}

pub(crate) struct Pinning {
    pub(crate) intention: Intention,
    /// The run has left tasks out, so it adds to the baseline and does not replace it.
    pub(crate) is_partial: AtomicBool,
}

impl Pinning {
    pub(crate) fn new(intention: Intention, is_partial: bool) -> Self {
        Self { intention, is_partial: is_partial.into() }
    }
}

/// Who is at this controller, for a host's log and for whoever waits for its lock.
pub(crate) fn operator() -> String {
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name);
    let machine = nix::unistd::gethostname().unwrap_or_default();
    let job = std::env::var("CI_JOB_URL").map(|url| format!(" ({url:.300})")).unwrap_or_default();
    format!("{}@{}{job}", user.as_deref().unwrap_or("unknown"), machine.display())
}
