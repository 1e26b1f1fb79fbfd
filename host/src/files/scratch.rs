//! Content that is being downloaded or built. It has no name, so nothing is left behind however the task ends.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{MemfdFlags, memfd_create};

use super::attributes::Wanted;
use super::change::{self, Change, Content};
use super::compare::same_content;
use super::node::{Kind, Node};
use crate::failure::{Attempt, Result, refuse};

pub struct Scratch(pub File);

impl Scratch {
    /// In `folder` if it can be, since `/tmp` is often small or in memory.
    pub fn near(folder: &Path) -> Result<Self> {
        let made = tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile());
        made.map(Self).cannot("make a temporary file in", folder)
    }

    pub fn filled(folder: &Path, what: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let mut scratch = Self::near(folder)?;
        fill(&mut scratch.0).cannot("get", what)?;
        Ok(scratch)
    }

    /// For a key, which must not touch a disk. Only its owner can open it.
    pub fn in_memory(content: &[u8]) -> Result<Self> {
        let made = memfd_create("scratch", MemfdFlags::CLOEXEC).map(File::from).map_err(io::Error::from).and_then(
            |mut file| {
                file.set_permissions(PermissionsExt::from_mode(0o600))?;
                file.write_all(content).map(|()| Self(file))
            },
        );
        made.cannot("make", "a file in memory")
    }

    /// Good for this process and its children, while the value lives.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd()).into()
    }

    pub fn equals(&self, path: &Path, node: Option<&Node>) -> Result<bool> {
        let size = self.0.metadata().cannot("look at", path)?.len();
        Ok(node.is_some_and(|node| node.kind == Kind::File && node.size == size) && same_content(path, &self.path())?)
    }

    /// The change that puts it at `path`.
    pub fn replace(&self, path: &Path, old: Option<&Node>, wanted: &Wanted, backup: bool) -> Result<Change> {
        if old.is_some_and(|node| matches!(node.kind, Kind::Folder | Kind::Special)) {
            refuse!("{} is not a regular file, refusing to replace it", path.display());
        }
        let (path, content) = (path.into(), Content::File(self.path()));
        Ok(Change::Write(change::Write {
            path,
            content,
            old: old.cloned(),
            wanted: wanted.clone(),
            backup,
            validate: None,
        }))
    }
}
