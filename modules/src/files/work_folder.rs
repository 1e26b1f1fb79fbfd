//! A private folder for files that another program must find by name. One that a crash left goes when the next is made.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::libc;
use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use super::draft::is_at;
use crate::Context;
use crate::failure::{Attempt, Result};
use crate::host::expand;

const PREFIX: &str = ".hostwright-work-";
const ATTEMPTS: usize = 8;

pub(crate) struct WorkFolder {
    folder: TempDir,
    /// Its `flock` says that the folder is in use.
    _held: File,
}

impl WorkFolder {
    /// Where a program may also run, which on a hardened host is not under `/tmp`.
    pub(crate) fn temporary(context: &Context) -> Result<Self> {
        let mut places = [std::env::temp_dir(), expand::path("~", context.environment), "/var/tmp".into()];
        let runs = |place: &PathBuf| statvfs(place).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_NOEXEC));
        places.sort_by_key(|place| !runs(place));
        let [first, rest @ ..] = &places;
        Self::inside(first).or_else(|failure| rest.iter().find_map(|place| Self::inside(place).ok()).ok_or(failure))
    }

    pub(crate) fn inside(parent: &Path) -> Result<Self> {
        remove_abandoned(parent);
        make(parent).cannot("make a folder in", parent)
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn open(folder: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(folder)
}

fn make(parent: &Path) -> io::Result<WorkFolder> {
    // Until it is locked, another task may take it for abandoned.
    for _ in 0..ATTEMPTS {
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(Permissions::from_mode(0o700)).tempdir_in(parent)?;
        let held = match open(folder.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            held => held?,
        };
        // Where a folder cannot be locked, none is taken for abandoned either.
        let _ = held.lock();
        if is_at(&held, folder.path()) {
            return Ok(WorkFolder { folder, _held: held });
        }
    }
    Err(io::Error::other("something keeps removing it"))
}

fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        if let Ok(folder) = open(&entry.path())
            && folder.metadata().is_ok_and(|found| found.uid() == nix::unistd::geteuid().as_raw())
            && folder.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_abandoned_folder_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let abandoned = parent.path().join(format!("{PREFIX}left"));
        fs::create_dir_all(abandoned.join("inner")).unwrap();
        let (first, second) = (WorkFolder::inside(parent.path()).unwrap(), WorkFolder::inside(parent.path()).unwrap());
        assert!(first.path().is_dir() && second.path().is_dir() && !abandoned.exists());
        drop((first, second));
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }
}
