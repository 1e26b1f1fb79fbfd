//! Tells whether a file that was read earlier in the run is still the same.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

/// How far apart two changes must be to get different times: on filesystems that keep fractions of a second, and on
/// those that do not.
const FINE_TICK: Duration = Duration::from_millis(25);
const COARSE_TICK: Duration = Duration::from_millis(2100);

/// Any program can give a new file the old one's size and modification time, but none can set the time of its last change.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileVersion {
    inode: (u64, u64),
    size: u64,
    changed: (i64, i64),
}

impl FileVersion {
    /// `None` while a further change could go unseen, so that what is read now must not be kept.
    pub fn of(file: &Metadata) -> Option<Self> {
        let changed = (file.ctime(), file.ctime_nsec());
        let since_1970 = Duration::new(changed.0.try_into().ok()?, changed.1.try_into().ok()?);
        let distance = SystemTime::UNIX_EPOCH.elapsed().ok()?.abs_diff(since_1970);
        let tick = if changed.1 == 0 { COARSE_TICK } else { FINE_TICK };
        (distance > tick).then_some(Self { inode: (file.dev(), file.ino()), size: file.len(), changed })
    }
}
