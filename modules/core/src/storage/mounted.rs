//! The kernel's list of mounts.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use hostwright_host::failure::{Attempt, Result};
use hostwright_host::{rehearsal, text};

use super::fstab::unescape;

const TABLE: &str = "/proc/self/mountinfo";

#[derive(Clone, Debug)]
pub struct Mounted {
    pub point: PathBuf,
    pub source: String,
    pub(crate) fstype: String,
    /// Mounts below it propagate to its peers.
    pub is_shared: bool,
    /// The mount's own, such as `nosuid`.
    pub(super) flags: Vec<String>,
    /// The filesystem's, which all of its mounts share.
    pub(super) options: Vec<String>,
    number: Option<u64>,
    /// The filesystem's `MAJOR:MINOR`, and its folder that is seen here.
    root: (String, PathBuf),
    id: u64,
    parent: u64,
}

impl Mounted {
    /// Oldest first.
    pub(crate) fn all() -> Result<Vec<Self>> {
        let table = if rehearsal::is_inside() { rehearsal::MOUNTS_OF_HOST } else { TABLE };
        Ok(text::decode(&fs::read(table).cannot("read", table)?).lines().filter_map(Self::parse).collect())
    }

    /// The mount that is seen at a resolved path.
    pub fn at(point: &Path) -> Result<Option<Self>> {
        Ok(Self::along(point)?.pop().filter(|mount| mount.point == point))
    }

    /// The mounts that a resolved path leads through, outermost first. One that another hides is not among them.
    pub fn along(path: &Path) -> Result<Vec<Self>> {
        Ok(Self::along_in(Self::all()?, path))
    }

    fn along_in(mut table: Vec<Self>, path: &Path) -> Vec<Self> {
        table.retain(|mount| path.starts_with(&mount.point));
        let is_top = |mount: &Self| table.iter().all(|other| other.id != mount.parent || other.id == mount.id);
        let mut way: Vec<Self> = Vec::new();
        while way.len() < table.len() {
            let is_next = |mount: &&Self| match way.last() {
                // A process keeps its root when something is mounted over that.
                Some(last) => mount.parent == last.id && mount.point != Path::new("/"),
                None => is_top(mount),
            };
            let Some(next) = table.iter().filter(is_next).min_by_key(|mount| mount.point.as_os_str().len()) else {
                break;
            };
            way.push(next.clone());
        }
        way
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let (place, filesystem) = line.split_once(" - ")?;
        let (mut place, mut filesystem) = (place.split(' '), filesystem.split(' '));
        let (id, parent) = (place.next()?.parse().ok()?, place.next()?.parse().ok()?);
        let numbers = place.next()?;
        let (major, minor) = numbers.split_once(':')?;
        let path = |field: &str| OsString::from_vec(text::encode(&unescape(field))).into();
        let major = major.parse().ok().filter(|major| *major != 0);
        let list = |field: &str| field.split(',').map(unescape).collect();
        Some(Self {
            id,
            parent,
            number: major.zip(minor.parse().ok()).map(|(major, minor)| rustix::fs::makedev(major, minor)),
            root: (numbers.into(), path(place.next()?)),
            point: path(place.next()?),
            flags: list(place.next()?),
            is_shared: place.any(|field| field.starts_with("shared:")),
            fstype: filesystem.next()?.into(),
            source: unescape(filesystem.next()?),
            options: list(filesystem.next()?),
        })
    }

    /// For a bind mount: where an older mount in `table` shows the same folder.
    pub(crate) fn bound_from(&self, table: &[Self]) -> Option<PathBuf> {
        let (filesystem, folder) = &self.root;
        if self.options.iter().any(|option| option.strip_prefix("subvol=").is_some_and(|own| Path::new(own) == folder))
        {
            return None;
        }
        let mut older =
            table.iter().take_while(|other| other.id != self.id).filter(|other| other.root.0 == *filesystem);
        older.find_map(|other| Some(other.point.join(folder.strip_prefix(&other.root.1).ok()?).components().collect()))
    }

    /// The block device behind it. Btrfs shows a made-up number, so its source has to tell.
    pub fn device(&self) -> Option<u64> {
        self.number.or_else(|| self.source.starts_with("/dev/").then(|| block_number(Path::new(&self.source)))?)
    }
}

pub fn block_number(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().filter(|node| node.file_type().is_block_device()).map(|node| node.rdev())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_mount_is_not_on_the_way() {
        let table = [(1, 0, "/"), (2, 1, "/a/b"), (3, 1, "/a"), (5, 4, "/c"), (4, 1, "/c"), (6, 1, "/")];
        let line = |(id, parent, point)| format!("{id} {parent} 0:1 / {point} rw - tmpfs t rw");
        let table = Vec::from_iter(table.map(line).iter().filter_map(|line| Mounted::parse(line)));
        for (path, expected) in [("/a/b", &[1, 3][..]), ("/c/d", &[1, 4, 5]), ("/cd", &[1])] {
            let way = Mounted::along_in(table.clone(), path.as_ref());
            assert_eq!(Vec::from_iter(way.iter().map(|mount| mount.id)), expected, "{path}");
        }
    }
}
