//! The one way back from a change to a path: what was there is noted first, and put back from that note.
//!
//! A [`Keeper`] says where the earlier content waits. A task's is [`Unnamed`]. The healer's outlasts a reboot.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hostwright_ostext::{from_os, to_path};
use hostwright_proto::former::Kind;
use hostwright_proto::{self as proto, Former};

use crate::Context;
use crate::failure::{Attempt, Failure, Result, refuse};
use crate::files::attributes::Wanted;
use crate::files::change::{Change, Content, Write};
use crate::files::node;
use crate::files::scratch::Scratch;

pub trait Keeper {
    /// Keeps the content of a regular file, and returns a path to it. One beside the file must be a hard link.
    fn keep(&mut self, original: &Path) -> io::Result<PathBuf>;
}

/// Keeps copies that have no name, and so go with this value.
#[derive(Default)]
pub struct Unnamed(Vec<Scratch>);

impl Keeper for Unnamed {
    fn keep(&mut self, original: &Path) -> io::Result<PathBuf> {
        let mut copy = Scratch::near(node::parent(original)).map_err(io::Error::from)?;
        io::copy(&mut File::open(original)?, &mut copy.0)?;
        Ok(self.0.push_mut(copy).path())
    }
}

/// What is at a path now. A file's content is kept only `with_content`.
pub fn note(path: &Path, with_content: bool, keeper: &mut dyn Keeper) -> Result<Former> {
    let found = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Former { path: from_os(path), ..Former::default() });
        }
        found => found.cannot("look at", path)?,
    };
    let (kind, content) = if found.is_symlink() {
        (Kind::Link, path.read_link().cannot("read", path)?)
    } else if found.is_file() && with_content {
        (Kind::File, keeper.keep(path).map_err(|error| error.to_string())?)
    } else {
        (Kind::Attributes, PathBuf::new())
    };
    let (uid, gid, mode) = (found.uid(), found.gid(), found.mode() & 0o7777);
    Ok(Former { kind: kind.into(), path: from_os(path), content: from_os(content), uid, gid, mode })
}

/// The value of a file below `/proc/sys`, unless it cannot be read.
pub fn note_kernel_setting(path: &Path) -> Option<Former> {
    let content = fs::read_to_string(path).ok()?;
    Some(Former { kind: Kind::Sysctl.into(), path: from_os(path), content, ..Former::default() })
}

pub(crate) fn restore(former: &Former, context: &Context) -> Result<()> {
    let (path, kept) = (to_path(&former.path), to_path(&former.content));
    let wanted = Wanted::look_up(Some(&proto::FileAttributes {
        owner: Some(former.uid.to_string()),
        group: Some(former.gid.to_string()),
        mode: Some(proto::Mode { kind: Some(proto::mode::Kind::Bits(former.mode)) }),
        ..Default::default()
    }))?;
    let now = wanted.observe(&path, context)?;
    let is_folder = now.as_ref().is_some_and(|node| node.kind == node::Kind::Folder);
    let change = match (former.kind(), now) {
        (Kind::Sysctl, _) => return fs::write(&path, &former.content).cannot("write", &path),
        // This needs no room, and so works on a full disk.
        (Kind::File, _) if kept.parent() == path.parent() => return fs::rename(&kept, &path).cannot("put back", &path),
        (Kind::File, _) if is_folder => refuse!("{} has become a folder", path.display()),
        (Kind::File, old) if kept.exists() => {
            let content = Content::File(kept);
            Some(Change::Write(Write { path, content, old, wanted, backup: false, validate: None }))
        }
        // A copy that is gone was needless: the content is as it was.
        (Kind::File | Kind::Attributes, Some(node)) => Change::adjust(&path, &node, &wanted),
        (Kind::File | Kind::Attributes, None) => return Err(Failure::missing(format!("{} is gone", path.display()))),
        (Kind::Link, Some(node)) if node.target.as_ref() == Some(&kept) => None,
        (Kind::Link, old) => Some(Change::MakeLink { path, target: kept, hard: false, old, wanted: Wanted::default() }),
        (Kind::Nothing, None) => None,
        (Kind::Nothing, Some(_)) if is_folder => {
            // One that has been filled since stays.
            let _ = fs::remove_dir(&path);
            None
        }
        (Kind::Nothing, Some(node)) => Some(Change::Remove { path, node }),
    };
    change.map_or(Ok(()), |change| change.carry_out(context).map(drop))
}

/// What was at each path before its first change.
pub(crate) struct Journal {
    formers: Vec<Former>,
    keeper: Box<dyn Keeper>,
}

impl Journal {
    pub(crate) fn new(keeper: Box<dyn Keeper>) -> Self {
        Self { formers: Vec::new(), keeper }
    }

    pub(crate) fn note(&mut self, path: &Path) -> Result<()> {
        let name = from_os(path);
        if !self.formers.iter().any(|former| former.path == name) {
            self.formers.push(note(path, true, &mut *self.keeper)?);
        }
        Ok(())
    }

    pub(crate) fn roll_back(&mut self, context: &Context) -> Result<()> {
        while let Some(former) = self.formers.pop() {
            restore(&former, context)?;
        }
        Ok(())
    }
}
