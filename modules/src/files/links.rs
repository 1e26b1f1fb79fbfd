//! Keeps a user from steering root's changes with a link. Root follows a user's link only to what that user owns.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::node::{self, Handle, Kind, MOST_LINKS};
use crate::failure::{Attempt, Result, refuse};

/// A name in a folder that is held open, so that no link can take the folder's place.
pub(super) struct Place {
    folder: Handle,
    name: PathBuf,
}

impl Place {
    pub(super) fn of(path: &Path) -> Result<Self> {
        let (folder, name) = path.file_name().map_or((path, OsStr::new(".")), |name| (node::parent(path), name));
        let (folder, obstacle) = Walk::along(folder)?;
        obstacle.map_or(Ok(()), Err).cannot("reach", path)?;
        Ok(Self { folder, name: name.into() })
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.folder.path()
    }

    pub(super) fn path(&self) -> PathBuf {
        self.folder().join(&self.name)
    }
}

/// Refuses a path with a link that must not be followed, its last name included.
pub(crate) fn check(path: &Path) -> Result<()> {
    Walk::along(path).map(drop)
}

/// Where a link leads, or else the path as it is, for a task that will write there.
pub(crate) fn followed(path: &Path) -> Result<PathBuf> {
    if !path.is_symlink() {
        return Ok(path.to_owned());
    }
    let (end, obstacle) = Walk::along(path)?;
    match obstacle {
        None => fs::read_link(end.path()).cannot("follow", path),
        Some(_) => Ok(node::resolve(path)),
    }
}

/// The last thing on a path that exists, and why the walk ended there if that is not its end.
type End = (Handle, Option<io::Error>);

struct Walk<'a> {
    whole: &'a Path,
    links: usize,
}

impl Walk<'_> {
    fn along(path: &Path) -> Result<End> {
        let start = Handle::open(Path::new(if path.is_absolute() { "/" } else { "." })).cannot("reach", path)?;
        Walk { whole: path, links: 0 }.from(start, path)
    }

    fn from(&mut self, mut here: Handle, path: &Path) -> Result<End> {
        for part in path.components() {
            let place = here.path().join(part);
            let (next, found) = match Handle::open(&place).and_then(|next| next.node().map(|found| (next, found))) {
                Ok(next) => next,
                Err(obstacle) => return Ok((here, Some(obstacle))),
            };
            if found.kind != Kind::Link {
                here = next;
                continue;
            }
            self.links += 1;
            // The kernel's own links lead elsewhere than their text says.
            if fs::metadata("/proc").is_ok_and(|kernel| kernel.dev() == found.identity.0) {
                here = Handle::behind(&place).cannot("follow", self.whole)?;
                continue;
            } else if self.links > MOST_LINKS {
                return Ok((here, Some(nix::errno::Errno::ELOOP.into())));
            }
            let target = rustix::fs::readlinkat(&next, "", Vec::new()).cannot("follow", self.whole)?;
            let target = Path::new(OsStr::from_bytes(target.as_bytes()));
            let (end, obstacle) = self.from(here, target)?;
            let is_a_users = found.uid != 0 && nix::unistd::geteuid().is_root();
            if is_a_users && end.node().cannot("follow", self.whole)?.uid != found.uid {
                refuse!(
                    "{} goes through {}, a user's link to {}, which is not that user's: if the link is meant, name \
                     its target, or give it to root with `chown -h`",
                    self.whole.display(),
                    Path::new(&part).display(),
                    target.display()
                );
            } else if obstacle.is_some() {
                return Ok((end, obstacle));
            }
            here = end;
        }
        Ok((here, None))
    }
}
