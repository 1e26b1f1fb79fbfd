//! Moves the copies that repairs kept before there was a history into the history.
//!
//! Such a copy has only its time and a rough spelling of its path. So it can be found and read, and not undone.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use hostwright_host::effect::Effect;
use hostwright_proto::operation::Kind;
use hostwright_proto::{Doing, JournalEntry, Operation, PathState, Reading};
use ring::digest::{SHA256, digest};

use super::{claims, log, store};
use crate::history::keeper::{Direct, Keeper};
use crate::history::readings;
use crate::history::store::Store;
use crate::resident::paths;

/// As in `20260304T021407.512204Z`.
const TIME_LENGTH: usize = 23;

/// It is tried again next time if it fails, as on a full disk.
pub(crate) fn migrate() {
    let folder = store::path("kept");
    if nix::unistd::geteuid().is_root()
        && folder.exists()
        && let Err(error) = Store::own().and_then(|history| move_all(&folder, &history))
    {
        tracing::warn!("cannot move {} into the history: {error}", folder.display());
    }
}

fn move_all(folder: &Path, history: &Store) -> io::Result<()> {
    let turn = File::open(folder)?;
    turn.lock()?;
    let ledger = store::ledger()?;
    let pinned = store::baselines(&ledger)?.into_iter().flat_map(|(_, baseline)| baseline.entries);
    let mut known = Vec::from_iter(pinned.flat_map(|entry| entry.claims).map(|claim| claims::word(&claim)));
    known.extend(log::tail(usize::MAX).iter().flat_map(|line| line.split([' ', ','])).map(Into::into));
    known.retain(|word| word.starts_with('/') && !Path::new(word).starts_with(folder));

    let mut copies = Vec::from_iter(paths::files_in(folder).map(|file| file.path()));
    copies.sort();
    let mut moved = Vec::new();
    for copy in copies {
        if let Some(new) = move_one(&copy, &known, history)? {
            moved.push((copy.display().to_string(), new.display().to_string()));
        }
    }
    // The longer of two names that begin alike comes first.
    moved.reverse();
    log::replace_all(&moved)?;
    store::change_ledger(|ledger| {
        for former in ledger.trials.iter_mut().flat_map(|trial| &mut trial.formers) {
            former.content =
                moved.iter().find(|(old, _)| *old == former.content).map_or(&former.content, |(_, new)| new).clone();
        }
        Ok(())
    })?;
    moved.iter().try_for_each(|(old, _)| fs::remove_file(old))?;
    // What is left is half written, or somebody's own.
    let is_half_written = |file: &fs::DirEntry| file.file_name().as_encoded_bytes().starts_with(b".");
    paths::files_in(folder).filter(is_half_written).try_for_each(|file| fs::remove_file(file.path()))?;
    let _ = fs::remove_dir(folder);
    Ok(())
}

/// Returns where its content is now. None for a file that no repair has put there.
fn move_one(copy: &Path, known: &[String], history: &Store) -> io::Result<Option<PathBuf>> {
    let name = copy.file_name().unwrap_or_default().to_string_lossy();
    let Some((time, spelt)) = name.split_at_checked(TIME_LENGTH) else { return Ok(None) };
    let time = jiff::civil::DateTime::strptime("%Y%m%dT%H%M%S%.fZ", time).ok();
    let Some(time) = time.and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time).ok()) else { return Ok(None) };
    let time = time.as_millisecond();
    let spell = |path: &str| path.replace(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c), "_");
    let path = known.iter().find(|path| spell(path) == spelt).cloned().unwrap_or_else(|| spelt.replace('_', "/"));

    let id = hex::encode(&digest(&SHA256, name.as_bytes()).as_ref()[..16]);
    let operation = Operation { id, kind: Kind::Repair.into(), started: time, ..Operation::default() };
    let mut journal = Direct::open_as_of(history, &operation, time)?;
    let sha256 = journal.keep(&mut File::open(copy)?, u64::MAX)?;
    let new = history.content_path(&sha256);
    let state = PathState { mode: nix::libc::S_IFREG, sha256, size: copy.metadata()?.len(), ..PathState::default() };
    let unkept = format!("only its content was, as {}", new.display());
    let effect = Effect::update(hostwright_host::claim::Claim::File(path.clone()));
    let effect = effect.because(format!("the old file is kept as {}", new.display())).was("copy", new.display());
    journal.append(JournalEntry {
        time,
        step: 1,
        doing: Some(Doing { title: "Repair".into(), user: "root".into(), ..Doing::default() }),
        before: vec![Reading { unkept, ..readings::of_path(Path::new(&path), Some(state)) }],
        effects: vec![effect.irreversible().into_parts().0],
        ends: true,
        ..JournalEntry::default()
    })?;
    journal.append(JournalEntry { time, ends: true, ..JournalEntry::default() })?;
    Ok(Some(new))
}
