//! Keeps a user from steering root with a link. Root follows a user's link only to what that user owns, or to read a
//! file that the user could read too.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::handle::Handle;
use super::node::{self, Kind, MOST_LINKS, Node};
use crate::failure::{Attempt, Failure, Result, refuse};

/// A name in a folder that is held open, so that no link can take the folder's place.
pub struct Place {
    folder: Handle,
    name: PathBuf,
}

impl Place {
    pub fn of(path: &Path) -> Result<Self> {
        let (folder, name) = path.file_name().map_or((path, OsStr::new(".")), |name| (node::parent(path), name));
        let End { last, obstacle, .. } = Walk::along(folder)?;
        obstacle.map_or(Ok(()), Err).cannot("reach", path)?;
        Ok(Self { folder: last, name: name.into() })
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.path()
    }

    pub fn path(&self) -> PathBuf {
        self.folder().join(&self.name)
    }
}

/// Refuses a path with a link that must not be followed, its last name included.
pub fn check(path: &Path) -> Result<()> {
    Walk::along(path).map(drop)
}

/// The content of the regular file that a path leads to, if there is one.
pub fn read(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let end = Walk::along(path)?;
    // Making the missing folders would bring a file in reach that was taken for absent.
    if end.climbs() {
        return Err(Failure::missing(format!("{} leads back out of a folder that does not exist", path.display())));
    }
    let is_file = end.obstacle.is_none() && end.last.node().cannot("look at", path)?.kind == Kind::File;
    is_file.then(|| node::read(&end.last.path(), limit)).transpose().cannot("read", path)
}

/// A hold on what a task reads and passes on, unless nothing is there.
pub fn source(path: &Path) -> Result<Option<Handle>> {
    let mut walk = Walk { whole: path, links: 0, borrowed: Some(Vec::new()) };
    let end = walk.run()?;
    match end.obstacle {
        Some(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Some(error) => return Err(error).cannot("read", path),
        None => {}
    }
    match walk.borrowed.into_iter().flatten().find(|(uid, _)| !is_file_open_to(&end.last, *uid)) {
        Some((_, refusal)) => Err(refusal),
        None => Ok(Some(end.last)),
    }
}

/// As [`source`], for one that has been seen to exist.
pub fn existing_source(path: &Path) -> io::Result<Handle> {
    source(path).map_err(io::Error::from)?.ok_or_else(|| io::ErrorKind::NotFound.into())
}

/// Groups and ACLs are not asked.
fn is_file_open_to(file: &Handle, uid: u32) -> bool {
    let allows = |found: &fs::Metadata, bit: u32| found.uid() == uid || found.mode() & bit != 0;
    let Ok(real) = fs::read_link(file.path()) else { return false };
    file.path().metadata().is_ok_and(|found| found.is_file() && allows(&found, 0o004))
        && real.ancestors().skip(1).all(|folder| folder.metadata().is_ok_and(|found| allows(&found, 0o001)))
}

/// Where a path leads, whether or not anything is there, for a task that will write there.
pub fn resolved(path: &Path) -> Result<PathBuf> {
    let mut real = path.to_owned();
    for _ in 0..MOST_LINKS {
        let end = Walk::along(&real)?;
        real = fs::read_link(end.last.path()).cannot("follow", path)?;
        for part in end.rest.components() {
            match part {
                Component::ParentDir => _ = real.pop(),
                Component::CurDir => {}
                _ => real.push(part),
            }
        }
        // Otherwise it has come back to what exists, where there may be more links.
        if !end.climbs() {
            return Ok(real);
        }
    }
    refuse!("the links on the way to {} lead round in a circle", path.display())
}

/// As [`resolved`] for a link, and otherwise the path as it is.
pub fn followed(path: &Path) -> Result<PathBuf> {
    if path.is_symlink() { resolved(path) } else { Ok(path.to_owned()) }
}

struct End {
    /// The last thing on the path that exists.
    last: Handle,
    /// What lies beyond it, and why the walk could not go there.
    rest: PathBuf,
    obstacle: Option<io::Error>,
}

impl End {
    fn reached(last: Handle) -> Self {
        Self { last, rest: PathBuf::new(), obstacle: None }
    }

    fn climbs(&self) -> bool {
        self.rest.components().any(|part| part == Component::ParentDir)
    }

    /// A user's folder in `/proc`, and a way back out of a missing folder, lead anywhere.
    fn belongs_to(&self, uid: u32) -> bool {
        !self.climbs() && self.last.node().is_ok_and(|last| last.uid == uid && !is_the_kernels(&last))
    }
}

fn is_the_kernels(node: &Node) -> bool {
    fs::metadata("/proc").is_ok_and(|kernel| kernel.dev() == node.identity.0)
}

fn is_roots_alone(folder: &Handle) -> bool {
    folder.node().is_ok_and(|folder| folder.uid == 0 && folder.mode & 0o022 == 0)
}

struct Walk<'a> {
    whole: &'a Path,
    links: usize,
    /// Only when reading: the owners of links that lead out of what they own, each with the refusal that may be due.
    borrowed: Option<Vec<(u32, Failure)>>,
}

impl Walk<'_> {
    fn along(path: &Path) -> Result<End> {
        Walk { whole: path, links: 0, borrowed: None }.run()
    }

    fn run(&mut self) -> Result<End> {
        let path = self.whole;
        if let Ok(last) = Handle::without_links(path) {
            return Ok(End::reached(last));
        }
        let start = Handle::open(Path::new(if path.is_absolute() { "/" } else { "." })).cannot("reach", path)?;
        self.from(start, path)
    }

    fn from(&mut self, mut here: Handle, path: &Path) -> Result<End> {
        let mut parts = path.components();
        while let Some(part) = parts.next() {
            let place = here.path().join(part);
            let stop = |last, obstacle| End { last, rest: Path::new(&part).join(&parts), obstacle: Some(obstacle) };
            let (next, found) = match Handle::open(&place).and_then(|next| next.node().map(|found| (next, found))) {
                Ok(next) => next,
                Err(obstacle) => return Ok(stop(here, obstacle)),
            };
            if found.kind != Kind::Link {
                here = next;
                continue;
            }
            self.links += 1;
            // The kernel's own links lead elsewhere than their text says.
            if is_the_kernels(&found) {
                here = Handle::behind(&place).cannot("follow", self.whole)?;
                continue;
            } else if self.links > MOST_LINKS {
                return Ok(stop(here, nix::errno::Errno::ELOOP.into()));
            }
            let target = rustix::fs::readlinkat(&next, "", Vec::new()).cannot("follow", self.whole)?;
            let target = Path::new(OsStr::from_bytes(target.as_bytes()));
            let is_a_users = found.uid != 0 && nix::unistd::geteuid().is_root() && !is_roots_alone(&here);
            let end = self.from(here, target)?;
            if is_a_users && !end.belongs_to(found.uid) {
                let refusal = Failure::from(format!(
                    "{} goes through {}, a user's link to {}, which is not that user's: if the link is meant, name \
                     its target, or give it to root with `chown -h`",
                    self.whole.display(),
                    Path::new(&part).display(),
                    target.display()
                ));
                let Some(borrowed) = &mut self.borrowed else { return Err(refusal) };
                borrowed.push((found.uid, refusal));
            }
            if end.obstacle.is_some() {
                return Ok(End { rest: end.rest.join(parts), ..end });
            }
            here = end.last;
        }
        Ok(End::reached(here))
    }
}
