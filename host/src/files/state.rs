//! A path's whole state as a history keeps it: reading it, comparing two, and setting one again.
//!
//! Such a path has no link among its folders. If it has one now, nothing counts as being there.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Component, Path, PathBuf};

use hostwright_ostext::{from_bytes, from_os, to_path};
use hostwright_proto::PathState;
use nix::libc;
use nix::sys::stat::{Mode, SFlag, mknod};
use ring::digest::{SHA256, digest};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, XattrFlags};

use super::draft::{self, Draft};
use super::flags;
use super::handle::Handle;
use super::links::Place;
use super::node::{self, Kind};
use crate::failure::{Attempt, Result, refuse};

const LABEL: &str = "security.selinux";
/// The kernel renews these by itself.
const DERIVED: [&str; 2] = ["security.ima", "security.evm"];

/// What is at a path. Its `sha256` is left to whoever reads the content.
pub struct Found {
    pub state: PathState,
    handle: Handle,
}

impl Found {
    pub fn at(path: &Path) -> Result<Option<Self>> {
        let handle = match Handle::without_linked_folders(path) {
            // A link is in the way, or the kernel lacks that call.
            Err(error) if error.kind() != ErrorKind::NotFound => match place_of(path)? {
                Some(place) => Handle::open(&place.path()),
                None => return Ok(None),
            },
            handle => handle,
        };
        match handle {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            handle => handle.and_then(Self::of).map(Some).cannot("look at", path),
        }
    }

    fn of(handle: Handle) -> io::Result<Self> {
        let found = handle.metadata()?;
        let mut state = PathState {
            mode: found.mode(),
            uid: found.uid(),
            gid: found.gid(),
            device: found.rdev(),
            extended_attributes: extended_attributes(&handle)?,
            modified_seconds: found.mtime(),
            modified_nanoseconds: found.mtime_nsec() as u32,
            ..PathState::default()
        };
        match kind(&state) {
            Kind::File => (state.size, state.stamp) = (found.len(), stamp(&found)),
            Kind::Link => state.target = from_bytes(rustix::fs::readlinkat(&handle, "", Vec::new())?.as_bytes()).into(),
            Kind::Folder | Kind::Special => {}
        }
        if matches!(kind(&state), Kind::File | Kind::Folder) {
            state.flags = flags::get(&handle.path()).map_or(0, flags::chosen);
        }
        Ok(Self { state, handle })
    }

    /// For a regular file.
    pub fn open(&self) -> io::Result<File> {
        File::open(self.handle.path())
    }

    /// For a folder. They are sorted.
    pub fn names(&self) -> io::Result<Vec<std::ffi::OsString>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.handle.path())? {
            names.push(entry?.file_name());
        }
        names.sort();
        Ok(names)
    }
}

fn place_of(path: &Path) -> Result<Option<Place>> {
    let folder = path.parent().unwrap_or(path);
    match fs::canonicalize(folder) {
        Ok(real) if real == folder && real.is_dir() => Place::of(path).map(Some),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(error).cannot("reach", path),
        _ => Ok(None),
    }
}

fn stamp(found: &Metadata) -> u64 {
    let parts = [found.ino() as i64, found.len() as i64, found.mtime(), found.ctime(), found.ctime_nsec()];
    let hash = digest(&SHA256, parts.map(i64::to_le_bytes).as_flattened());
    hash.as_ref().first_chunk().copied().map_or(0, u64::from_le_bytes)
}

fn extended_attributes(handle: &Handle) -> io::Result<BTreeMap<String, Vec<u8>>> {
    let (path, mut all) = (handle.path(), BTreeMap::new());
    // Most paths have none. With no room at all, rustix would say that of any.
    if matches!(rustix::fs::listxattr(&path, &mut [0u8; 1][..]), Ok(0) | Err(rustix::io::Errno::NOTSUP)) {
        return Ok(all);
    }
    // The kernel's limit for both.
    let (mut names, mut value) = (vec![0; 64 << 10], vec![0; 64 << 10]);
    let length = rustix::fs::listxattr(&path, &mut names[..])?;
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        // Some are listed that cannot be read, as on a file that is another's.
        if let Ok(length) = rustix::fs::getxattr(&path, name, &mut value[..]) {
            all.insert(from_bytes(name).into_owned(), value[..length].to_vec());
        }
    }
    all.retain(|name, _| !DERIVED.contains(&name.as_str()));
    Ok(all)
}

/// Whether the file that a state describes has had no change of any kind since. It costs one system call.
pub fn is_untouched(path: &Path, known: &PathState) -> bool {
    kind(known) == Kind::File && path.symlink_metadata().is_ok_and(|found| stamp(&found) == known.stamp)
}

pub fn kind(state: &PathState) -> Kind {
    Kind::of_mode(state.mode)
}

/// Whether both are the same kind of thing, and hold the same as far as both say.
pub fn has_same_content(one: &PathState, other: &PathState) -> bool {
    let is_unread = one.sha256.is_empty() || other.sha256.is_empty();
    (one.mode & libc::S_IFMT, &one.target, one.device) == (other.mode & libc::S_IFMT, &other.target, other.device)
        && (is_unread || one.sha256 == other.sha256)
}

/// Times do not count. Nor does SELinux's label, which a new policy changes.
pub fn is_unedited(one: Option<&PathState>, other: Option<&PathState>) -> bool {
    let (Some(one), Some(other)) = (one, other) else { return one.is_none() && other.is_none() };
    let is_own = |(name, _): &(&String, &Vec<u8>)| *name != LABEL;
    has_same_content(one, other)
        && (one.mode, one.uid, one.gid, one.flags) == (other.mode, other.uid, other.gid, other.flags)
        && one.extended_attributes.iter().filter(is_own).eq(other.extended_attributes.iter().filter(is_own))
}

/// Whether setting one where the other is would change anything but a time.
pub fn is_same(one: Option<&PathState>, other: Option<&PathState>) -> bool {
    let labels = one.zip(other).map(|(one, other)| [one, other].map(|state| state.extended_attributes.get(LABEL)));
    is_unedited(one, other) && labels.is_none_or(|[one, other]| one == other || one.is_none() || other.is_none())
}

/// Removes what is at the path, unless it is a folder that holds something. Returns whether it is gone.
pub(crate) fn remove(path: &Path) -> Result<bool> {
    let (Some(place), Some(found)) = (place_of(path)?, Found::at(path)?) else { return Ok(true) };
    if kind(&found.state) != Kind::Folder {
        unlock(&found).and_then(|()| fs::remove_file(place.path())).cannot("remove", path)?;
        return Ok(true);
    } else if !found.names().cannot("list", path)?.is_empty() {
        return Ok(false);
    }
    match unlock(&found).and_then(|()| fs::remove_dir(place.path())) {
        Err(error) if matches!(error.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::ResourceBusy) => Ok(false),
        removed => removed.map(|()| true).cannot("remove", path),
    }
}

/// Makes the path so. A file gets `content` at one stroke, or without that keeps its own. A folder is never replaced.
pub(crate) fn set(path: &Path, wanted: &PathState, content: Option<&File>) -> Result<()> {
    let Some(place) = place_of(path)? else {
        refuse!("cannot put back {}: {} is gone", path.display(), node::parent(path).display())
    };
    let now = Found::at(path)?;
    if now.as_ref().is_some_and(|now| kind(&now.state) == Kind::Folder) && kind(wanted) != Kind::Folder {
        refuse!("cannot put back {}: a folder has taken its place", path.display());
    }
    replace(&place, now, wanted, content).cannot("put back", path)
}

fn replace(place: &Place, now: Option<Found>, wanted: &PathState, content: Option<&File>) -> io::Result<()> {
    now.iter().try_for_each(unlock)?;
    let (path, is_new) = (place.path(), now.is_none());
    let stays = content.is_none() && now.as_ref().is_some_and(|now| has_same_content(&now.state, wanted));
    match (kind(wanted), content) {
        _ if stays => {}
        (Kind::File, Some(content)) => write(&path, now.as_ref(), wanted, content)?,
        (Kind::File, None) => return Err(io::Error::other("its content was not kept")),
        (Kind::Link, _) => draft::replace_by_link(&path, |link| symlink(to_path(&wanted.target), link))?,
        (Kind::Folder, _) => {
            if !is_new {
                fs::remove_file(&path)?;
            }
            DirBuilder::new().mode(0o700).create(&path)?;
        }
        (Kind::Special, _) => {
            let kind = SFlag::from_bits_truncate(wanted.mode & libc::S_IFMT);
            draft::replace_by_link(&path, |node| Ok(mknod(node, kind, Mode::empty(), wanted.device)?))?;
        }
    }
    let made = Found::of(Handle::open(&path)?)?;
    if made.state.mode & libc::S_IFMT != wanted.mode & libc::S_IFMT {
        return Err(ErrorKind::AlreadyExists.into());
    }
    set_attributes(&made, wanted)?;
    // A file that replaces another gets a new time, or caches would go on serving that one.
    if kind(wanted) == Kind::File && is_new {
        set_time(&made.handle, wanted)?;
    }
    if made.state.flags != wanted.flags {
        let all = flags::get(&made.handle.path())?;
        flags::set(&made.handle.path(), (all & !flags::chosen(all)) | wanted.flags)?;
    }
    Ok(())
}

fn write(path: &Path, old: Option<&Found>, wanted: &PathState, mut content: &File) -> io::Result<()> {
    let mut draft = Draft::of(path, 0o600)?;
    io::copy(&mut content, &mut draft.file())?;
    let new = Found::of(Handle::of(draft.file())?)?;
    set_attributes(&new, wanted)?;
    draft.file().sync_all()?;
    match (draft.replace(), old) {
        // A mount point, as `/etc/hosts` is in a container.
        (Err(error), Some(old)) if error.kind() == ErrorKind::ResourceBusy => {
            io::copy(&mut new.open()?, &mut File::create(old.handle.path())?).map(drop)
        }
        (replaced, _) => replaced,
    }
}

/// An immutable or append-only file bars every other change.
fn unlock(found: &Found) -> io::Result<()> {
    if found.state.flags & flags::LOCKS == 0 {
        return Ok(());
    }
    flags::set(&found.handle.path(), flags::get(&found.handle.path())? & !flags::LOCKS)
}

/// The owner comes first, since a new one clears capabilities and the set-ID bits.
fn set_attributes(found: &Found, wanted: &PathState) -> io::Result<()> {
    let (path, mut mode) = (found.handle.path(), wanted.mode & 0o7777);
    if (found.state.uid, found.state.gid) != (wanted.uid, wanted.gid) {
        match chown(&path, Some(wanted.uid), Some(wanted.gid)) {
            // Only root can give a file away, and nobody lends out their own ID.
            Err(_) if !nix::unistd::geteuid().is_root() => mode &= !0o6000,
            owned => owned?,
        }
    }
    let own = extended_attributes(&found.handle)?;
    for name in own.keys().filter(|name| *name != LABEL && !wanted.extended_attributes.contains_key(*name)) {
        rustix::fs::removexattr(&path, to_path(name))?;
    }
    for (name, value) in wanted.extended_attributes.iter().filter(|(name, value)| own.get(*name) != Some(value)) {
        match rustix::fs::setxattr(&path, to_path(name), value, XattrFlags::empty()) {
            // The policy may have lost that label since. The file then has its folder's.
            Err(_) if name == LABEL => {}
            set => set?,
        }
    }
    if kind(wanted) != Kind::Link && found.handle.metadata()?.mode() & 0o7777 != mode {
        fs::set_permissions(&path, Permissions::from_mode(mode))?;
    }
    Ok(())
}

fn set_time(handle: &Handle, wanted: &PathState) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec: wanted.modified_seconds, tv_nsec: wanted.modified_nanoseconds.into() },
    };
    Ok(rustix::fs::utimensat(CWD, handle.path(), &times, AtFlags::empty())?)
}

/// As a history names a path that the door or a claim gives.
pub fn name_of(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    from_os(match path.file_name() {
        Some(name) if has_plain_folders(&path) => PathBuf::from_iter(node::parent(&path)).join(name),
        Some(name) => node::resolve(node::parent(&path)).join(name),
        None => node::resolve(&path),
    })
}

/// Whether no link and no `..` is on the way to a path. One call tells, where resolving takes one for each folder.
fn has_plain_folders(path: &Path) -> bool {
    let has_no_link = || match Handle::without_linked_folders(path) {
        Ok(_) => true,
        Err(error) => error.kind() == ErrorKind::NotFound,
    };
    !path.components().any(|part| part == Component::ParentDir) && has_no_link()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_no_link_among_its_folders() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("real/in")).unwrap();
        symlink("real/in", top.join("link")).unwrap();
        symlink("real/gone", top.join("dangling")).unwrap();
        for (given, name) in [
            ("real//in/./a", "real/in/a"),
            ("real/new/a/", "real/new/a"),
            ("link", "link"),
            ("link/", "link"),
            ("link/new/a", "real/in/new/a"),
            ("link/../a", "real/a"),
            ("dangling/a", "real/gone/a"),
            ("new/../link/a", "real/in/a"),
        ] {
            assert_eq!(name_of(&top.join(given)), from_os(top.join(name)), "{given}");
        }
    }
}
