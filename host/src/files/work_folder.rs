//! A private folder for files that another program must find by name. One that a crash left goes when the next is made.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::libc;
use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use super::draft::is_at;
use crate::failure::{Attempt, Result};
use crate::{Context, expand};

const PREFIX: &str = ".hostwright-work-";
const ATTEMPTS: usize = 8;

pub struct WorkFolder {
    folder: TempDir,
    /// Its `flock` says that the folder is in use.
    _held: File,
}

impl WorkFolder {
    /// Where a program may also run, which on a hardened host is not under `/tmp`.
    pub fn temporary(context: &Context) -> Result<Self> {
        let mut places = [std::env::temp_dir(), expand::path("~", context.environment), "/var/tmp".into()];
        let runs = |place: &PathBuf| statvfs(place).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_NOEXEC));
        places.sort_by_key(|place| !runs(place));
        let [first, rest @ ..] = &places;
        Self::inside(first).or_else(|failure| rest.iter().find_map(|place| Self::inside(place).ok()).ok_or(failure))
    }

    pub fn inside(parent: &Path) -> Result<Self> {
        remove_abandoned(parent);
        make(parent).cannot("make a folder in", parent)
    }

    /// In the system's temporary folder.
    pub fn private() -> Result<Self> {
        Self::inside(&std::env::temp_dir())
    }

    /// For a program that reads its files as another user, as apt does.
    pub fn readable_by_all() -> Result<Self> {
        let folder = Self::private()?;
        fs::set_permissions(folder.path(), Permissions::from_mode(0o755))
            .cannot("change the mode of", folder.path())?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes or replaces a file in it, and returns its path.
    pub fn fill(&self, name: &str, mode: u32, fill: impl FnOnce(&mut File) -> io::Result<()>) -> Result<PathBuf> {
        let path = self.path().join(name);
        let file = OpenOptions::new().write(true).create(true).truncate(true).mode(mode).open(&path);
        file.and_then(|mut file| fill(&mut file)).cannot("write", &path)?;
        Ok(path)
    }

    /// As [`Self::fill`], for a file that only its owner may read.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        self.fill(name, 0o600, |file| io::Write::write_all(file, content.as_ref()))
    }

    pub fn link(&self, name: &str, target: &Path) -> Result<()> {
        std::os::unix::fs::symlink(target, self.path().join(name)).cannot("make a link in", self.path())
    }

    pub fn make_folder(&self, name: &str) -> Result<()> {
        fs::create_dir(self.path().join(name)).cannot("make a folder in", self.path())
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
