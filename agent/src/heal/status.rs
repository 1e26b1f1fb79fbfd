//! Gathers a host's status from the store. It takes no lock and checks nothing.

use std::io;
use std::time::UNIX_EPOCH;

use hostwright_proto::host_status::{Baseline, Suspended};
use hostwright_proto::ledger::Pause;
use hostwright_proto::{Class, Commit, Finding, HostStatus, Ledger, Notified, finding};

use super::runs::admission_socket;
use super::secrets::Secrets;
use super::{claims, lock, now, pauses, store};
use crate::resident::settings::{self, HealMode, Settings};

/// A check is overdue after this many intervals and seconds.
const GRACE: (u64, u64) = (3, 10);
/// The timer gives way to a run, and a repair can be slow.
const GRACE_WHILE_LOCKED: u64 = 3600;

pub(super) fn gather(settings: &Settings) -> io::Result<HostStatus> {
    let (ledger, memory, holder) = (store::ledger()?, store::memory(), lock::holder()?);
    let mut drift = memory.findings;
    let (mut baselines, mut secrets) = (Vec::new(), Secrets::default());
    for current in &ledger.baselines {
        let read = store::baseline(current).inspect(|baseline| secrets.learn(baseline));
        let entries = read.map(|baseline| baseline.entries).unwrap_or_else(|error| {
            let (baseline, subject) = (current.name.clone(), format!("baseline {}", current.name));
            if !drift.iter().any(|finding| finding.subject == subject) {
                let (kind, detail) = (finding::Kind::Damaged.into(), error.to_string());
                drift.push(Finding { kind, baseline, subject, detail, since: now(), ..Finding::default() });
            }
            Vec::new()
        });
        let count = |class| entries.iter().filter(|entry| entry.class() == class).count() as u32;
        baselines.push(Baseline {
            name: current.name.clone(),
            pinned_at: current.pinned_at,
            pinned_by: current.pinned_by.clone(),
            repaired: count(Class::Repaired),
            watched: count(Class::Watched),
            needs_pin: entries.iter().any(|entry| entry.playbooks.is_empty()),
            commit: current.commit.as_ref().map(|commit| Commit { ancestors: Vec::new(), ..commit.clone() }),
        });
    }

    let allowed = settings.heal_every.as_secs().saturating_mul(GRACE.0).saturating_add(GRACE.1);
    let allowed = allowed.saturating_add(if holder.is_some() { GRACE_WHILE_LOCKED } else { 0 });
    let since = memory.last_check.unwrap_or_else(able_since);
    let since = ledger.baselines.iter().map(|current| current.pinned_at).fold(since, i64::max);
    Ok(HostStatus {
        now: now(),
        version: env!("CARGO_PKG_VERSION").into(),
        running: admission_socket::is_open(),
        certificate_expires: settings.certificate_expires,
        heal_every_ms: settings.heal_every.as_millis().try_into().unwrap_or(u64::MAX),
        report_only: settings.heal_mode == HealMode::Report,
        baselines,
        last_check: memory.last_check,
        checks: memory.checks,
        overdue: u64::try_from(now() - since).is_ok_and(|age| age > allowed),
        drift,
        suspended: suspended(&ledger, &secrets),
        paused_until: ledger.paused_until.filter(|end| *end > now()),
        owed_handlers: ledger.owed.iter().flat_map(|owed| &owed.handler).map(|handler| handler.title.clone()).collect(),
        lock_holder: holder.map(|holder| holder.description),
        pauses: pauses::in_force(&ledger)
            .map(|pause| Pause { only: secrets.mask(&pause.only), ..pause.clone() })
            .collect(),
        notified: store::notified::all()
            .into_iter()
            .map(|one| Notified { notification: String::new(), ..one })
            .collect(),
        node: hostwright_modules::node_status(),
    })
}

/// The boot, or the enrolment if that was later.
fn able_since() -> i64 {
    let written =
        |path: &str| Some(std::fs::metadata(path).ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs());
    [settings::FILE, "/proc/1"].into_iter().filter_map(written).max().unwrap_or(0).cast_signed()
}

fn suspended(ledger: &Ledger, secrets: &Secrets) -> Vec<Suspended> {
    let mut all: Vec<Suspended> = Vec::new();
    for one in &ledger.suspensions {
        let (baseline, subject) = (one.baseline.clone(), secrets.mask(&claims::words(&one.claim)));
        if !all.iter().any(|known| known.baseline == baseline && known.subject == subject) {
            let by = one.by.clone().unwrap_or_default().description;
            all.push(Suspended { baseline, subject, by, since: one.since, taken_back: secrets.mask(&one.taken_back) });
        }
    }
    all
}
