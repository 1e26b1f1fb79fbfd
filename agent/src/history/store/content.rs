//! Files' content, by hash. A copy's time is that of the last operation which needs it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hostwright_host::files::checksum::copy_hashing;
use hostwright_host::files::draft::Draft;

use super::Store;
use crate::heal::store::envelope::damaged;

/// Content that is stored, and perhaps not yet on the disk.
pub(in crate::history) struct Added {
    pub(in crate::history) sha256: Vec<u8>,
    /// Nothing, if it was there already.
    pub(in crate::history) growth: u64,
}

impl Store {
    pub(crate) fn content_path(&self, sha256: &[u8]) -> PathBuf {
        self.content_folder().join(hex::encode(sha256))
    }

    /// Fails unless it is whole.
    pub(crate) fn open_content(&self, sha256: &[u8]) -> io::Result<File> {
        let path = self.content_path(sha256);
        if copy_hashing(&mut File::open(&path)?, &mut io::sink())? == sha256 {
            File::open(path)
        } else {
            Err(damaged())
        }
    }

    pub(in crate::history) fn add_content(&self, content: &mut dyn Read, needed_at: i64) -> io::Result<Added> {
        // Its name is known only at its end.
        let mut draft = Draft::of(&self.content_folder().join("new"), 0o600)?;
        let sha256 = copy_hashing(content, &mut draft.file())?;
        let (path, mut growth) = (self.content_path(&sha256), 0);
        if self.open_content(&sha256).is_err() {
            let _ = fs::remove_file(&path);
            draft.file().set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(needed_at.unsigned_abs()))?;
            match draft.create(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => growth = created.and_then(|()| draft.file().metadata())?.len(),
            }
        }
        renew(&path, needed_at)?;
        Ok(Added { sha256, growth })
    }

    /// Shares a file that never changes, and lies on the same filesystem.
    pub(in crate::history) fn link_content(&self, original: &Path, sha256: &[u8], needed_at: i64) -> io::Result<()> {
        let path = self.content_path(sha256);
        if !path.exists() && fs::hard_link(original, &path).is_err() {
            self.add_content(&mut File::open(original)?, needed_at)?;
        }
        renew(&path, needed_at)
    }
}

fn renew(path: &Path, needed_at: i64) -> io::Result<()> {
    let (file, time) = (File::open(path)?, SystemTime::UNIX_EPOCH + Duration::from_millis(needed_at.unsigned_abs()));
    if file.metadata()?.modified()? < time { file.set_modified(time) } else { Ok(()) }
}
