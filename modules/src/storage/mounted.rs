//! The kernel's list of mounts.

use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::fstab::unescape;
use crate::edits::text;
use crate::failure::{Attempt, Result};

const TABLE: &str = "/proc/self/mountinfo";

#[derive(Clone, Debug)]
pub(crate) struct Mounted {
    pub(crate) point: PathBuf,
    pub(crate) source: String,
    pub(crate) fstype: String,
    /// Mounts below it propagate to its peers.
    pub(crate) is_shared: bool,
    number: Option<u64>,
}

impl Mounted {
    /// Oldest first.
    pub(crate) fn all() -> Result<Vec<Self>> {
        Ok(text::decode(&fs::read(TABLE).cannot("read", TABLE)?).lines().filter_map(Self::parse).collect())
    }

    /// The topmost mount at a resolved path.
    pub(crate) fn at(point: &Path) -> Result<Option<Self>> {
        Ok(Self::all()?.into_iter().rfind(|mount| mount.point == point))
    }

    fn parse(line: &str) -> Option<Self> {
        let (place, filesystem) = line.split_once(" - ")?;
        let (mut place, mut filesystem) = (place.split(' '), filesystem.split(' '));
        let (major, minor) = place.nth(2)?.split_once(':')?;
        let major = major.parse().ok().filter(|major| *major != 0);
        Some(Self {
            number: major.zip(minor.parse().ok()).map(|(major, minor)| rustix::fs::makedev(major, minor)),
            point: unescape(place.nth(1)?).into(),
            is_shared: place.any(|field| field.starts_with("shared:")),
            fstype: filesystem.next()?.into(),
            source: unescape(filesystem.next()?),
        })
    }

    /// The block device behind it. Btrfs shows a made-up number, so its source has to tell.
    pub(crate) fn device(&self) -> Option<u64> {
        self.number.or_else(|| self.source.starts_with("/dev/").then(|| block_number(Path::new(&self.source)))?)
    }
}

pub(crate) fn block_number(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(|node| node.file_type().is_block_device()).map(|node| node.rdev())
}
