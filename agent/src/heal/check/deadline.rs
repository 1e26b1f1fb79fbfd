//! Ends a check that hangs, as on a dead network disk, so that it does not keep the host locked.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use hostwright_proto::Finding;
use hostwright_proto::finding::Kind;

use crate::heal::log::{self, Level};
use crate::heal::{fault, now, store};

/// For a look at the host.
pub(super) const LOOK: Duration = Duration::from_secs(120);
/// For a change or a download. A playbook's own command has been stopped well before.
pub(super) const CHANGE: Duration = Duration::from_secs(1200);
/// What a check is at before its first step.
pub(super) const AT_THE_START: &str = "the baselines";
pub(super) const HUNG: &str = "a check hung here and was ended, so checks pass over it for an hour";
/// For so long, later checks pass over what one has hung on.
const AVOIDED_FOR: i64 = 3600;

/// Ends the whole process, since a thread in the kernel cannot be stopped alone. Dropping it calls that off.
pub(super) struct Deadline(Sender<(String, Duration)>);

impl Deadline {
    pub(super) fn start() -> std::io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        let limit_of_all = fault::deadline(CHANGE);
        std::thread::Builder::new().spawn(move || {
            let mut current = (AT_THE_START.to_owned(), LOOK);
            loop {
                match receiver.recv_timeout(current.1.min(limit_of_all)) {
                    Ok(next) => current = next,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => give_up(current.0),
                }
            }
        })?;
        Ok(Self(sender))
    }

    /// The check goes on to something else, whose secrets are masked.
    pub(super) fn renew(&self, subject: String, limit: Duration) {
        let _ = self.0.send((subject, limit));
    }
}

pub(super) fn is_recent(hung_at: i64) -> bool {
    hung_at > now() - AVOIDED_FOR
}

fn give_up(subject: String) -> ! {
    let line = log::write(Level::Trouble, &format!("failed: {subject}: {HUNG}"));
    let mut memory = store::memory();
    memory.hangs.insert(subject.clone(), now());
    memory.failures += 1;
    let (kind, detail) = (Kind::Failed.into(), HUNG.into());
    memory.findings.push(Finding { kind, subject, detail, since: now(), ..Finding::default() });
    let _ = store::remember(&memory);
    tracing::error!("{line}");
    std::process::exit(1)
}
