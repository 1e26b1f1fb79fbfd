//! The spare copies from which an enrolment that fails is rolled back.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hostwright_host::door::Door;
use hostwright_host::journal::Keeper;
use hostwright_host::locks::RUN_PATIENCE;
use hostwright_host::{Context, Intent};

use super::paths::{self, cannot};

/// Keeps a file's earlier content as a hard link beside it, which takes no room.
struct Spares;

impl Keeper for Spares {
    fn keep(&mut self, original: &Path) -> io::Result<PathBuf> {
        let spare = spare(original);
        paths::remove(&spare)?;
        fs::hard_link(original, &spare).map_err(cannot("keep", original))?;
        Ok(spare)
    }
}

/// A door whose journal can be rolled back even on a full disk.
pub(super) fn open_door() -> io::Result<Door<'static>> {
    let door = Door::open(&[], RUN_PATIENCE, &Context::unlinked(Intent::Apply))?;
    Ok(door.with_journal(Spares))
}

/// After a roll-back too: renaming a link onto its own twin, as after a write that failed, leaves both.
pub(super) fn remove_spares<'p>(originals: impl IntoIterator<Item = &'p Path>) -> io::Result<()> {
    originals.into_iter().try_for_each(|path| paths::remove(spare(path)).map(drop))
}

/// Where a file's earlier content waits.
pub(super) fn spare(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.previous", path.file_name().unwrap_or_default().display()))
}

/// Whether a file has this content and mode already.
pub(super) fn holds(path: &Path, mut content: impl Read, mode: u32) -> io::Result<bool> {
    let Some(mut file) = paths::unless_missing(File::open(path)).map_err(cannot("read", path))? else {
        return Ok(false);
    };
    let next = |from: &mut dyn Read| {
        let mut chunk = Vec::with_capacity(1 << 16);
        from.take(1 << 16).read_to_end(&mut chunk).map(|_| chunk)
    };
    loop {
        let chunk = next(&mut content)?;
        if chunk != next(&mut file).map_err(cannot("read", path))? {
            return Ok(false);
        }
        if chunk.is_empty() {
            return Ok(file.metadata()?.permissions().mode() & 0o7777 == mode);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn puts_back_what_was_there_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let [replaced, added, failed] = ["replaced", "added", "failed"].map(|name| folder.path().join(name));
        paths::replace(&replaced, b"old", 0o640).unwrap();
        paths::replace(&failed, b"old", 0o640).unwrap();
        let door = open_door().unwrap();
        door.replace_file(&replaced, &b"new"[..], 0o600).unwrap();
        door.replace_file(&added, &b"new"[..], 0o600).unwrap();
        door.replace_file(&failed, File::open("/").unwrap(), 0o600).unwrap_err();
        assert!(holds(&replaced, &b"new"[..], 0o600).unwrap());
        assert!(!holds(&replaced, &b"new"[..], 0o640).unwrap() && !holds(&replaced, &b"ne"[..], 0o600).unwrap());

        door.roll_back().unwrap();
        remove_spares([&*replaced, &added, &failed]).unwrap();
        assert!([replaced, failed].iter().all(|path| holds(path, &b"old"[..], 0o640).unwrap()));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
