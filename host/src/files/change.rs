//! The changes that modules decide on for files, and carrying them out.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use super::attributes::{Differences, Wanted};
use super::draft;
use super::handle::Handle;
use super::links::Place;
use super::mode::Mode;
use super::node::{Kind, Node};
pub use super::write::{Content, Write};
use crate::Context;
use crate::failure::{Attempt, Result};

#[derive(Debug)]
pub enum Change {
    MakeFolder {
        path: PathBuf,
        wanted: Wanted,
    },
    MakeEmptyFile {
        path: PathBuf,
        wanted: Wanted,
    },
    /// Takes the place of `old` atomically, unless that is an empty folder.
    MakeLink {
        path: PathBuf,
        target: PathBuf,
        hard: bool,
        old: Option<Node>,
        wanted: Wanted,
    },
    Write(Write),
    Adjust {
        path: PathBuf,
        node: Node,
        differences: Differences,
    },
    /// A folder goes with everything in it.
    Remove {
        path: PathBuf,
        node: Node,
    },
}

impl Change {
    /// The change, if any, that gives an existing node the wanted attributes.
    pub fn adjust(path: &Path, node: &Node, wanted: &Wanted) -> Option<Self> {
        let differences = wanted.differences(node);
        (!differences.is_empty()).then(|| Self::Adjust { path: path.into(), node: node.clone(), differences })
    }

    pub fn make_folders(paths: &[PathBuf], wanted: &Wanted) -> Vec<Self> {
        paths.iter().map(|path| Self::MakeFolder { path: path.clone(), wanted: wanted.clone() }).collect()
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::MakeFolder { path, .. }
            | Self::MakeEmptyFile { path, .. }
            | Self::MakeLink { path, .. }
            | Self::Write(Write { path, .. })
            | Self::Adjust { path, .. }
            | Self::Remove { path, .. } => path,
        }
    }

    /// Only the door calls this. Returns where the old file was kept, if it was.
    pub(crate) fn carry_out(&self, context: &Context) -> Result<Option<String>> {
        let held = match Place::of(self.path()) {
            Err(failure) if failure.missing && matches!(self, Self::Remove { .. }) => return Ok(None),
            held => held?,
        };
        let place = &held.path();
        let finish = |path: &Path, wanted: &Wanted, kind: Kind| {
            let handle = Handle::open(place).cannot("open", path)?;
            if handle.node().cannot("look at", path)?.kind != kind {
                return Err(io::Error::from(ErrorKind::AlreadyExists)).cannot("make", path);
            }
            wanted.set_on(&handle, path, path, context)
        };
        match self {
            Self::Write(write) => return write.apply(&held, context),
            Self::MakeFolder { path, wanted } => {
                match DirBuilder::new().mode(first_mode(wanted, 0o777)).create(place) {
                    // Hosts that share a filesystem race to make the same folder.
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    made => made.cannot("make the folder", path)?,
                }
                finish(path, wanted, Kind::Folder)?;
            }
            Self::MakeEmptyFile { path, wanted } => {
                let file = OpenOptions::new()
                    .append(true)
                    .create(true)
                    .custom_flags(nix::libc::O_NOFOLLOW)
                    .mode(first_mode(wanted, 0o666))
                    .open(place);
                wanted.set_on(&file.and_then(|file| Handle::of(&file)).cannot("make", path)?, path, path, context)?;
            }
            Self::MakeLink { path, target, hard, old, wanted } => {
                link(place, target, *hard, old.as_ref()).cannot("make the link", path)?;
                if !hard {
                    finish(path, wanted, Kind::Link)?;
                }
            }
            Self::Adjust { path, node, differences } => {
                differences.apply(&Handle::reopen_at(place, path, node)?, path)?
            }
            Self::Remove { path, node } => {
                match if node.kind == Kind::Folder { fs::remove_dir_all(place) } else { fs::remove_file(place) } {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    removed => removed.cannot("remove", path)?,
                }
            }
        }
        Ok(None)
    }
}

/// Something new is never more open than it will end up.
fn first_mode(wanted: &Wanted, usual: u32) -> u32 {
    match wanted.mode {
        Some(Mode::Bits(bits)) => usual & (bits | 0o700),
        _ => usual,
    }
}

fn link(path: &Path, target: &Path, hard: bool, old: Option<&Node>) -> io::Result<()> {
    let make = |path: &Path| if hard { fs::hard_link(target, path) } else { symlink(target, path) };
    if old.is_some() { draft::replace_by_link(path, make) } else { make(path) }
}
