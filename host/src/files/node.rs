//! What is at a path.

use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};

use hostwright_proto as proto;
use nix::libc;

use super::handle::Handle;
use super::selinux;
use crate::failure::{Attempt, Result};
use crate::names;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    File,
    Folder,
    Link,
    /// A device, a pipe or a socket.
    Special,
}

pub const MOST_LINKS: usize = 40;

/// Seconds and nanoseconds since 1970.
pub type Time = (i64, i64);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub kind: Kind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    pub links: u64,
    /// The device and the inode.
    pub identity: (u64, u64),
    pub accessed: Time,
    pub modified: Time,
    /// Where a link points, as it is written.
    pub target: Option<PathBuf>,
    /// Only read for a task that sets it, as are `default_label` and `flags`.
    pub label: Option<String>,
    pub default_label: Option<String>,
    pub flags: u32,
}

impl Kind {
    pub(super) fn of_mode(mode: u32) -> Self {
        match mode & libc::S_IFMT {
            libc::S_IFREG => Self::File,
            libc::S_IFDIR => Self::Folder,
            libc::S_IFLNK => Self::Link,
            _ => Self::Special,
        }
    }
}

impl From<&Metadata> for Node {
    fn from(metadata: &Metadata) -> Self {
        Self {
            kind: Kind::of_mode(metadata.mode()),
            mode: metadata.mode() & 0o7777,
            uid: metadata.uid(),
            gid: metadata.gid(),
            size: metadata.len(),
            links: metadata.nlink(),
            identity: (metadata.dev(), metadata.ino()),
            accessed: (metadata.atime(), metadata.atime_nsec()),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            ..Self::default()
        }
    }
}

impl Node {
    /// What is at the path itself, even if that is a link.
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let metadata = match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            metadata => metadata.cannot("look at", path)?,
        };
        let target = metadata.is_symlink().then(|| fs::read_link(path)).transpose().cannot("read", path)?;
        Ok(Some(Self { target, ..Self::from(&metadata) }))
    }

    /// As the `file` module names it.
    pub fn state(&self) -> &'static str {
        match self.kind {
            Kind::Link => "link",
            Kind::Folder => "directory",
            _ if self.links > 1 => "hard",
            _ => "file",
        }
    }
}

/// Where a path leads, whether or not anything is there.
pub fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = fs::canonicalize(path) {
        return real;
    }
    let mut rest = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let mut resolved = PathBuf::new();
    let mut links = 0;
    loop {
        let mut parts = rest.components();
        match parts.next() {
            None => return resolved,
            Some(Component::ParentDir) => drop(resolved.pop()),
            Some(Component::CurDir) => {}
            Some(part) => resolved.push(part),
        }
        rest = parts.as_path().to_owned();
        if let Some(target) = fs::read_link(&resolved).ok().filter(|_| links < MOST_LINKS) {
            links += 1;
            resolved.pop();
            rest = target.join(rest);
        }
    }
}

/// Where a link leads, or else the path as it is.
pub fn followed(path: &Path) -> PathBuf {
    if path.is_symlink() { resolve(path) } else { path.to_owned() }
}

/// The folders to make so that `folder` exists, outermost first.
pub fn missing_folders(folder: &Path) -> Vec<PathBuf> {
    let missing = folder.ancestors().take_while(|path| !path.as_os_str().is_empty() && !path.exists());
    let mut missing: Vec<_> = missing.filter(|path| path.file_name().is_some()).map(Path::to_owned).collect();
    missing.reverse();
    missing
}

/// The folder that holds a path.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Visits everything below a folder, parents first. Links are not followed.
pub fn walk(root: &Path, mut visit: impl FnMut(PathBuf, Node) -> Result<()>) -> Result<()> {
    let Some(node) = Node::at(root)?.filter(|node| node.kind == Kind::Folder) else { return Ok(()) };
    let mut folders = vec![(root.to_owned(), node)];
    while let Some((folder, node)) = folders.pop() {
        let handle = Handle::reopen(&folder, &node)?;
        let names = fs::read_dir(handle.path()).and_then(|entries| entries.map(|e| Ok(e?.file_name())).collect());
        let mut names: Vec<_> = names.cannot("list", &folder)?;
        names.sort();
        for name in names {
            let Some(node) = Node::at(&handle.path().join(&name))? else { continue };
            if node.kind == Kind::Folder {
                folders.push((folder.join(&name), node.clone()));
            }
            visit(folder.join(name), node)?;
        }
    }
    Ok(())
}

/// A file's content, unless it is longer than `limit`.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a pipe must not wait for a writer.
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let mut content = Vec::new();
    if file.metadata()?.len() > limit || file.take(limit + 1).read_to_end(&mut content)? as u64 > limit {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {} MiB", limit >> 20)));
    }
    Ok(content)
}

/// The return values that describe a path.
pub fn info(path: &Path) -> Option<proto::PathInfo> {
    let node = Node::at(path).ok()??;
    Some(proto::PathInfo {
        uid: Some(node.uid),
        gid: Some(node.gid),
        owner: Some(names::user_name(node.uid).unwrap_or_else(|| node.uid.to_string())),
        group: Some(names::group_name(node.gid).unwrap_or_else(|| node.gid.to_string())),
        mode: Some(format!("0{:03o}", node.mode)),
        state: Some(node.state().into()),
        size: Some(node.size),
        secontext: selinux::label(path),
    })
}
