//! Baselines, the ledger that commits them, and the healer's memory.

pub(super) mod blobs;
pub(crate) mod envelope;
pub(super) mod notified;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use envelope::Stored;
pub(super) use envelope::decode_whole;
use hostwright_proto::ledger::{Current, Suspension};
use hostwright_proto::{Baseline, Entry, Holder, Ledger, Memory};

use super::{fault, now, plan};
use crate::resident::paths::{self, RUNTIME, STATE, cannot, files_in};

pub(super) fn path(name: &str) -> PathBuf {
    Path::new(STATE).join(name)
}

pub(crate) fn read<M: Stored>(path: &Path) -> io::Result<M> {
    fs::read(path).and_then(|bytes| envelope::open(&bytes)).map_err(cannot("read", path))
}

pub(crate) fn write(path: &Path, message: &impl Stored) -> io::Result<()> {
    paths::replace(path, &envelope::seal(message), 0o600)
}

/// Keeps other writers of the ledger and the notifications waiting.
fn take_turn() -> io::Result<File> {
    paths::make_folders()?;
    let turn = File::open(STATE).map_err(cannot("open", STATE))?;
    turn.lock()?;
    Ok(turn)
}

pub(super) fn ledger() -> io::Result<Ledger> {
    match read(&path("ledger")) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Ledger::default()),
        Err(error) if error.kind() == ErrorKind::InvalidData => Ok(salvage()),
        read => read,
    }
}

/// What runs had suspended is lost with the ledger, so every claim is taken to be.
fn salvage() -> Ledger {
    let named = |file: fs::DirEntry| {
        let (name, generation) = file.file_name().to_str()?.rsplit_once('.').map(|(a, b)| (a.to_owned(), b.parse()))?;
        Some(Current { name, generation: generation.ok()?, pinned_by: "unknown".into(), ..Current::default() })
    };
    let mut baselines: Vec<Current> = files_in(&path("baselines")).filter_map(named).collect();
    baselines.sort_by(|a, b| (&a.name, b.generation).cmp(&(&b.name, a.generation)));
    let generation = baselines.iter().map(|current| current.generation).max().unwrap_or(0);
    baselines.dedup_by(|older, newest| older.name == newest.name);

    let by = Holder { description: "the loss of the damaged ledger".into(), ..Holder::default() };
    let mut suspensions = Vec::new();
    for current in &baselines {
        let entries = baseline(current).unwrap_or_default().entries;
        let claims = plan::steps(&entries).into_iter().flat_map(|step| step.claims);
        suspensions.extend(claims.map(|claim| Suspension {
            baseline: current.name.clone(),
            claim: Some(claim),
            by: Some(by.clone()),
            since: now(),
            taken_back: String::new(),
        }));
    }
    Ledger { baselines, generation, suspensions, ..Ledger::default() }
}

/// Changes the ledger durably, or not at all.
pub(super) fn change_ledger<T>(change: impl FnOnce(&mut Ledger) -> io::Result<T>) -> io::Result<T> {
    let _turn = take_turn()?;
    let before = ledger()?;
    let mut after = before.clone();
    let result = change(&mut after)?;
    if after != before {
        fault::point("before the ledger is written");
        write(&path("ledger"), &after)?;
        fault::point("after the ledger is written");
    }
    Ok(result)
}

pub(super) fn baseline_path(current: &Current) -> PathBuf {
    path("baselines").join(format!("{}.{}", current.name, current.generation))
}

pub(super) fn baseline(current: &Current) -> io::Result<Baseline> {
    read(&baseline_path(current))
}

/// With their names, but for those that are lost.
pub(super) fn baselines(ledger: &Ledger) -> io::Result<Vec<(&str, Baseline)>> {
    let mut baselines = Vec::new();
    for current in &ledger.baselines {
        match baseline(current) {
            Err(error) if is_lost(&error) => {}
            read => baselines.push((current.name.as_str(), read?)),
        }
    }
    Ok(baselines)
}

/// Whether an error of [`baseline`] means that it is damaged or gone. Then it is not applied, and owns nothing.
pub(super) fn is_lost(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::NotFound)
}

/// Writes a new generation, which counts once this ledger is stored.
pub(super) fn add_baseline(ledger: &mut Ledger, mut current: Current, baseline: &Baseline) -> io::Result<()> {
    ledger.generation += 1;
    current.generation = ledger.generation;
    paths::make_folder(path("baselines"), 0o700)?;
    fault::point("before the baseline is written");
    write(&baseline_path(&current), baseline)?;
    match ledger.baselines.iter_mut().find(|old| old.name == current.name) {
        Some(old) => *old = current,
        None => ledger.baselines.push(current),
    }
    Ok(())
}

/// The entries, and those of their handlers.
pub(super) fn with_handlers(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries.iter().chain(entries.iter().flat_map(|entry| &entry.handlers).flat_map(|handler| &handler.entries))
}

/// Removes the baselines and blobs that the ledger does not lead to. The caller holds the lock.
pub(super) fn sweep() {
    let Ok(ledger) = ledger() else { return };
    let mut wanted: HashSet<PathBuf> = ledger.baselines.iter().map(baseline_path).collect();
    let remove_others = |folder: &str, wanted: &HashSet<PathBuf>| {
        for file in files_in(&path(folder)).filter(|file| !wanted.contains(&file.path())) {
            fault::point("while old files are removed");
            let _ = fs::remove_file(file.path());
        }
    };
    remove_others("baselines", &wanted);
    let Ok(baselines) = ledger.baselines.iter().map(baseline).collect::<io::Result<Vec<_>>>() else { return };
    let on_trial = ledger.trials.iter().flat_map(|trial| &trial.handlers);
    let owed = ledger.owed.iter().flat_map(|owed| &owed.handler).chain(on_trial).flat_map(|handler| &handler.entries);
    let entries = baselines.iter().flat_map(|baseline| with_handlers(&baseline.entries)).chain(owed);
    wanted.extend(entries.flat_map(|entry| &entry.blobs).map(blobs::path_of));
    remove_others("blobs", &wanted);
}

fn memory_path() -> PathBuf {
    Path::new(RUNTIME).join("memory")
}

pub(super) fn memory() -> Memory {
    read(&memory_path()).unwrap_or_default()
}

/// The caller holds the lock.
pub(super) fn remember(memory: &Memory) -> io::Result<()> {
    write(&memory_path(), memory)
}
