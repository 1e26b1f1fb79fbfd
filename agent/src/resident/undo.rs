//! Replaces files so that they can all be put back, even on a full disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::paths::{self, cannot};

/// Each replaced file, and whether it existed. The earlier content is a hard link beside it.
#[derive(Default)]
pub(super) struct Undo(Vec<(PathBuf, bool)>);

impl Undo {
    pub(super) fn replace(&mut self, path: &Path, content: impl Read, mode: u32) -> io::Result<()> {
        paths::remove(spare(path))?;
        let linked = paths::unless_missing(fs::hard_link(path, spare(path))).map_err(cannot("keep", path))?;
        self.0.push((path.to_owned(), linked.is_some()));
        paths::replace_from(path, content, mode)
    }

    pub(super) fn roll_back(self) -> io::Result<()> {
        for (path, existed) in self.0.iter().rev() {
            match existed {
                true => fs::rename(spare(path), path).map_err(cannot("put back", path))?,
                false => drop(paths::remove(path)?),
            }
        }
        // Renaming a link onto its own twin, as after a write that failed, leaves both.
        self.forget()
    }

    pub(super) fn forget(self) -> io::Result<()> {
        self.0.iter().try_for_each(|(path, _)| paths::remove(spare(path)).map(drop))
    }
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
        let mut undo = Undo::default();
        undo.replace(&replaced, &b"new"[..], 0o600).unwrap();
        undo.replace(&added, &b"new"[..], 0o600).unwrap();
        undo.replace(&failed, File::open("/").unwrap(), 0o600).unwrap_err();
        assert!(holds(&replaced, &b"new"[..], 0o600).unwrap());
        assert!(!holds(&replaced, &b"new"[..], 0o640).unwrap() && !holds(&replaced, &b"ne"[..], 0o600).unwrap());

        undo.roll_back().unwrap();
        assert!([replaced, failed].iter().all(|path| holds(path, &b"old"[..], 0o640).unwrap()));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
