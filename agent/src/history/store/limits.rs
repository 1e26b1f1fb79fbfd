//! How old and how large a history may grow, and removing what is beyond that.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::{Store, files_in};
use crate::history::now;

const DAY: i64 = 24 * 60 * 60 * 1000;
pub(in crate::history) const AGE_LIMIT: i64 = 90 * DAY;
/// Nothing is removed sooner to make room, so that it is there when somebody misses a file.
const ALWAYS_KEPT: i64 = 7 * DAY;
const SIZE_LIMIT: u64 = 1 << 30;
/// Of the content that one change replaces or deletes, and of its paths.
pub(crate) const CHANGE_LIMIT: u64 = 256 << 20;
pub(in crate::history) const PATHS_LIMIT: usize = 100_000;
/// More than this is not kept if it would leave under a twentieth of the disk free, or under [`DISK_RESERVE`].
const SMALL_CHANGE: u64 = 1 << 20;
const DISK_RESERVE: u64 = 1 << 30;
/// A file's time may be coarser than a journal's.
const TIME_MARGIN: i64 = 2000;

impl Store {
    /// Fails if there is no room for so much content, even without the operations that are over a week old.
    pub(in crate::history) fn reserve(&self, bytes: u64) -> io::Result<()> {
        let full = |why: String| Err(io::Error::new(ErrorKind::StorageFull, why));
        let mut old = self.operations().into_iter().rev().filter(|filed| filed.time < now() - ALWAYS_KEPT);
        if self.grow(0)? + bytes > SIZE_LIMIT {
            self.sweep()?;
        }
        while self.grow(0)? + bytes > SIZE_LIMIT {
            let Some(oldest) = old.next() else {
                return full(format!("the last week's changes fill the history's {} MiB", SIZE_LIMIT >> 20));
            };
            fs::remove_file(oldest.path)?;
            self.sweep()?;
        }
        let disk = nix::sys::statvfs::statvfs(&self.folder)?;
        let [free, all] = [disk.blocks_available(), disk.blocks()].map(|blocks| blocks * disk.fragment_size());
        if bytes > SMALL_CHANGE && free < bytes + DISK_RESERVE.min(all / 20) {
            return full(format!("the disk of {} is nearly full", self.folder.display()));
        }
        Ok(())
    }

    /// Removes the operations that are past their age.
    pub(crate) fn expire(&self) -> io::Result<()> {
        let expired = Vec::from_iter(self.operations().into_iter().filter(|filed| filed.time < now() - AGE_LIMIT));
        if expired.is_empty() {
            return Ok(());
        }
        expired.iter().try_for_each(|filed| fs::remove_file(&filed.path))?;
        self.expire_rules()?;
        self.sweep()
    }

    /// Removes the content that was last needed before the oldest operation and that nothing shares, and measures what is left.
    pub(super) fn sweep(&self) -> io::Result<()> {
        let _turn = self.take_turn()?;
        let oldest = self.operations().last().map_or_else(now, |filed| filed.time) - TIME_MARGIN;
        for file in files_in(&self.content_folder()) {
            if file.metadata().is_ok_and(|found| found.nlink() == 1 && found.mtime().saturating_mul(1000) < oldest) {
                let _ = fs::remove_file(file.path());
            }
        }
        let usage = self.open_usage()?;
        usage.write_all_at(&self.measure().to_le_bytes(), 0)
    }

    /// Adds to the store's size, which is kept in a file so that no task has to measure it, and returns that.
    pub(in crate::history) fn grow(&self, bytes: u64) -> io::Result<u64> {
        let (usage, mut size) = (self.open_usage()?, [0; 8]);
        let known = usage.read_exact_at(&mut size, 0).ok().map(|()| u64::from_le_bytes(size).saturating_add(bytes));
        let size = known.unwrap_or_else(|| self.measure());
        usage.write_all_at(&size.to_le_bytes(), 0).map(|()| size)
    }

    fn open_usage(&self) -> io::Result<File> {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).mode(0o600).open(self.folder.join("size"))?;
        file.lock().map(|()| file)
    }

    /// Content that a baseline or its footprints share takes no room of its own.
    fn measure(&self) -> u64 {
        let size_of = |folder: &Path| -> u64 {
            let found = files_in(folder).flat_map(|file| file.metadata());
            found.filter(|found| found.nlink() == 1).map(|found| found.len()).sum()
        };
        size_of(&self.content_folder()) + size_of(&self.journal_folder())
    }
}
