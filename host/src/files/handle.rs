//! A hold on one inode, which no later rename or link can redirect.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::libc;
use rustix::fs::{Mode, OFlags, ResolveFlags};

use super::node::Node;
use crate::failure::{Attempt, Result, refuse};

pub struct Handle(File);

impl Handle {
    pub fn open(path: &Path) -> io::Result<Self> {
        OpenOptions::new().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path).map(Self)
    }

    /// Fails if any name on the path is a link.
    pub fn without_links(path: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::openat2(rustix::fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into()))
    }

    /// The same, but the last name may be a link, which is not followed.
    pub(super) fn without_linked_folders(path: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::openat2(rustix::fs::CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into()))
    }

    /// A hold on what a link leads to.
    pub fn behind(link: &Path) -> io::Result<Self> {
        OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(link).map(Self)
    }

    /// Fails if something else has taken the place of what was observed.
    pub fn reopen(path: &Path, seen: &Node) -> Result<Self> {
        Self::reopen_at(path, path, seen)
    }

    /// `place` is another way to `path`.
    pub fn reopen_at(place: &Path, path: &Path, seen: &Node) -> Result<Self> {
        let handle = Self::open(place).cannot("open", path)?;
        let found = handle.node().cannot("look at", path)?;
        if (found.identity, found.kind) != (seen.identity, seen.kind) {
            refuse!("{} was replaced by something else while the task ran", path.display());
        }
        Ok(handle)
    }

    /// A hold on a file that is open already.
    pub fn of(file: &File) -> io::Result<Self> {
        Self::behind(&descriptor_path(file))
    }

    /// A path to the inode itself, even if it is a link.
    pub fn path(&self) -> PathBuf {
        descriptor_path(&self.0)
    }

    pub(super) fn metadata(&self) -> io::Result<std::fs::Metadata> {
        self.0.metadata()
    }

    pub fn node(&self) -> io::Result<Node> {
        Ok(Node::from(&self.metadata()?))
    }
}

impl AsFd for Handle {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
