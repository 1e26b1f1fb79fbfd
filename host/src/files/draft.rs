//! A file's new content, which has no name until it is whole.
//!
//! So no program that reads the folder meets half of it, and a crash leaves nothing. A rename needs a name, though,
//! and so does a filesystem that lacks `O_TMPFILE`. That name follows from the target's, and its writer holds a `flock`,
//! so the next task on the target finds a leftover and knows it for one.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hostwright_proto::ChecksumAlgorithm::Sha256;
use nix::libc;
use rustix::fs::{AtFlags, CWD, linkat};

use super::handle::descriptor_path;
use super::{checksum, node};

/// How the names of our temporary files begin. Programs that read a folder of settings pass over such names.
pub const TEMPORARY: &str = ".hostwright-";
/// More are in use only if other machines write the same file of a network share, or somebody is in the way.
const NAMES: u32 = 1000;

pub struct Draft {
    file: File,
    target: PathBuf,
    /// Removed with the draft.
    name: Option<PathBuf>,
}

impl Draft {
    /// It is born in the target's folder, and so gets that folder's group, default ACL and SELinux label.
    pub fn of(target: &Path, mode: u32) -> io::Result<Self> {
        let unnamed = options(mode).custom_flags(libc::O_TMPFILE).open(node::parent(target));
        match unnamed {
            Ok(file) => Ok(Self { file, target: target.into(), name: None }),
            Err(_) => Self::named(target, mode),
        }
    }

    fn named(target: &Path, mode: u32) -> io::Result<Self> {
        let (name, file) = take_name(target, |name| {
            let file = options(mode).create_new(true).open(name)?;
            // Until it is locked, another task may take it for a leftover.
            let _ = file.lock();
            if is_at(&file, name) { Ok(file) } else { Err(ErrorKind::AlreadyExists.into()) }
        })?;
        Ok(Self { file, target: target.into(), name: Some(name) })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// A way to the content for this process.
    pub fn path(&self) -> PathBuf {
        descriptor_path(&self.file)
    }

    /// Takes the target's place at one stroke.
    pub fn replace(&mut self) -> io::Result<()> {
        let name = match &self.name {
            Some(name) => name,
            None => {
                match self.link(&self.target) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    linked => return linked,
                }
                let _ = self.file.lock();
                let (name, ()) = take_name(&self.target, |name| self.link(name))?;
                self.name.insert(name)
            }
        };
        fs::rename(name, &self.target)?;
        self.name = None;
        let _ = self.file.unlock();
        Ok(())
    }

    /// Becomes `path`, in the target's folder, unless something is there.
    pub fn create(&mut self, path: &Path) -> io::Result<()> {
        let Some(name) = self.name.take() else { return self.link(path) };
        let mut temporary = tempfile::TempPath::try_from_path(&name)?;
        temporary.disable_cleanup(true);
        temporary.persist_noclobber(path).map_err(|refusal| {
            self.name = Some(name);
            refusal.error
        })
    }

    /// Has the folder's new entry outlast a power cut.
    pub fn sync_folder(&self) -> io::Result<()> {
        File::open(node::parent(&self.target))?.sync_all()
    }

    fn link(&self, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, self.path(), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            let _ = fs::remove_file(name);
        }
    }
}

/// Gives a file new content and exactly this mode. After a crash or on a full disk it has the old content or the new.
pub fn replace(path: &Path, content: &mut dyn io::Read, mode: u32) -> io::Result<()> {
    let mut draft = Draft::of(path, 0o600)?;
    io::copy(content, &mut draft.file())?;
    draft.file().set_permissions(PermissionsExt::from_mode(mode))?;
    draft.file().sync_all()?;
    draft.replace()?;
    draft.sync_folder()
}

/// Puts what `make` makes, which is a link, in the target's place at one stroke.
pub(crate) fn replace_by_link(target: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    // A link cannot be locked, so an empty draft stands for it.
    let token = Draft::named(target, 0o600)?;
    let link = token.name.as_deref().map(link_of).ok_or(ErrorKind::NotFound)?;
    let replaced = make(&link).and_then(|()| {
        if target.symlink_metadata().is_ok_and(|old| old.is_dir()) {
            fs::remove_dir(target)?;
        }
        fs::rename(&link, target)
    });
    let _ = fs::remove_file(&link);
    replaced
}

pub(crate) fn has_leftover(target: &Path) -> bool {
    name_of(target, 0).symlink_metadata().is_ok_and(|found| found.is_file())
}

/// Removes the draft that a task on this target left when it was cut short.
pub(crate) fn remove_leftover(target: &Path) {
    remove_if_abandoned(&name_of(target, 0));
}

fn options(mode: u32) -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(mode);
    options
}

/// It ends as an editor's backup does, which more programs pass over than hidden files.
fn name_of(target: &Path, number: u32) -> PathBuf {
    let hash = checksum::of_bytes(target.file_name().unwrap_or_default().as_bytes(), Sha256);
    node::parent(target).join(format!("{TEMPORARY}{hash:.16}-{number}~"))
}

fn link_of(name: &Path) -> PathBuf {
    name.with_added_extension("link~")
}

fn take_name<T>(target: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<(PathBuf, T)> {
    for name in (0..NAMES).map(|number| name_of(target, number)) {
        remove_if_abandoned(&name);
        match make(&name) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return made.map(|made| (name, made)),
        }
    }
    Err(io::Error::other(format!("{NAMES} files whose names begin with {TEMPORARY} are in the way")))
}

fn remove_if_abandoned(name: &Path) {
    if !name.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return;
    }
    // NFS locks only a file that is open for writing.
    let open =
        |write| OpenOptions::new().read(true).write(write).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(name);
    if let Ok(file) = open(true).or_else(|_| open(false))
        && file.try_lock().is_ok()
        && is_at(&file, name)
    {
        let _ = fs::remove_file(link_of(name));
        let _ = fs::remove_file(name);
    }
}

/// Whether the name still leads to this open file or folder.
pub(crate) fn is_at(file: &File, name: &Path) -> bool {
    let identity = |found: fs::Metadata| (found.dev(), found.ino());
    file.metadata().is_ok_and(|own| name.symlink_metadata().is_ok_and(|named| identity(named) == identity(own)))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn names_in(folder: &Path) -> Vec<String> {
        let mut names: Vec<_> =
            fs::read_dir(folder).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_draft_with_or_without_a_name_leaves_only_its_target() {
        for start in [Draft::of, Draft::named] {
            let folder = tempfile::tempdir().unwrap();
            let target = folder.path().join("a");
            for text in ["first", "second"] {
                let mut draft = start(&target, 0o600).unwrap();
                draft.file().write_all(text.as_bytes()).unwrap();
                draft.replace().unwrap();
                assert_eq!(fs::read_to_string(&target).unwrap(), text);
            }
            let mut draft = start(&target, 0o600).unwrap();
            assert_eq!(draft.create(&target).unwrap_err().kind(), ErrorKind::AlreadyExists);
            draft.create(&folder.path().join("b")).unwrap();
            drop((draft, start(&target, 0o600).unwrap()));
            assert_eq!(names_in(folder.path()), ["a", "b"]);
        }
    }

    #[test]
    fn a_leftover_is_removed_and_a_draft_in_use_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("a");
        fs::write(name_of(&target, 0), "half").unwrap();
        std::os::unix::fs::symlink("x", link_of(&name_of(&target, 0))).unwrap();
        remove_leftover(&target);
        assert!(names_in(folder.path()).is_empty());

        let mut drafts = [Draft::named(&target, 0o600).unwrap(), Draft::named(&target, 0o600).unwrap()];
        remove_leftover(&target);
        assert_eq!(names_in(folder.path()).len(), 2);
        drafts.iter_mut().for_each(|draft| draft.replace().unwrap());
        assert_eq!(names_in(folder.path()), ["a"]);
    }
}
