//! The file for node-exporter's textfile collector.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;

use hostwright_proto::finding::Kind;
use hostwright_proto::{Ledger, Memory};

use super::{now, pauses};
use crate::resident::paths::{self, cannot};
use crate::resident::settings::Settings;

/// It is written after every check and is no loss in a crash, so it is not synced.
pub(super) fn publish(settings: &Settings, ledger: &Ledger, memory: &Memory) -> io::Result<()> {
    let folder = &settings.metrics_folder;
    if !folder.is_dir() {
        paths::make_folder(folder, 0o755)?;
    }
    let path = folder.join(paths::METRICS_FILE);
    let write = || {
        let mut draft = hostwright_host::files::draft::Draft::of(&path, 0o600)?;
        draft.file().write_all(text(settings, ledger, memory).as_bytes())?;
        draft.file().set_permissions(PermissionsExt::from_mode(0o644))?;
        draft.replace()
    };
    write().map_err(cannot("write", &path))
}

fn text(settings: &Settings, ledger: &Ledger, memory: &Memory) -> String {
    let count = |count: usize| Some(count as f64);
    let of_kind = |kind| count(memory.findings.iter().filter(|finding| finding.kind() == kind).count());
    let is_paused = ledger.paused_until.is_some_and(|end| end > now());
    let paused_things = pauses::in_force(ledger).filter(|pause| !pause.only.is_empty()).count();
    let metrics = [
        ("last_check_timestamp_seconds", "When the last check ended.", memory.last_check.map(|time| time as f64)),
        ("check_interval_seconds", "The time between checks.", Some(settings.heal_every.as_secs_f64())),
        ("checks_total", "Checks since boot.", Some(memory.checks as f64)),
        ("repairs_total", "Repairs since boot.", Some(memory.repairs as f64)),
        ("failures_total", "Failed repairs and handlers since boot.", Some(memory.failures as f64)),
        ("baselines", "Pinned baselines.", count(ledger.baselines.len())),
        ("damaged_baselines", "Baselines that cannot be read.", of_kind(Kind::Damaged)),
        ("open_drift", "What the last check found and did not put right.", count(memory.findings.len())),
        ("second_owners", "Claims that something else keeps changing.", of_kind(Kind::SecondOwner)),
        (
            "suspended_claims",
            "Claims that a run has changed without a pin, or whose repair was taken back.",
            count(ledger.suspensions.len()),
        ),
        ("owed_handlers", "Handlers that still have to run.", count(ledger.owed.len())),
        ("paused", "Whether healing is paused.", count(is_paused.into())),
        ("paused_things", "Paths and units that are paused one by one.", count(paused_things)),
        (
            "certificate_expiry_timestamp_seconds",
            "When the host's certificate expires.",
            settings.certificate_expires.map(|time| time as f64),
        ),
    ];
    let lines = metrics.into_iter().filter_map(|(name, help, value)| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        Some(format!(
            "# HELP hostwright_{name} {help}\n# TYPE hostwright_{name} {kind}\nhostwright_{name} {}\n",
            value?
        ))
    });
    lines.collect()
}
