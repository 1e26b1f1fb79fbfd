//! The system's own calls, for a path that only root controls or that the caller has checked.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Door;
use crate::files::{draft, node};
use crate::stake::{Reach, Stake};

impl Door<'_> {
    fn change<T>(&self, path: &Path, call: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        self.change_within(path, Reach::Content, call)
    }

    fn change_within<T>(&self, path: &Path, reach: Reach, call: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        self.before_changing(path, reach, &Vec::new).map_err(io::Error::from)?;
        call(path)
    }

    /// Fails if something is there.
    pub fn create_file(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<File> {
        self.change(path.as_ref(), |path| OpenOptions::new().write(true).create_new(true).mode(mode).open(path))
    }

    /// Atomically, and with nothing of the old file's attributes.
    pub fn replace_file(&self, path: impl AsRef<Path>, mut content: impl io::Read, mode: u32) -> io::Result<()> {
        self.change(path.as_ref(), |path| draft::replace(path, &mut content, mode))
    }

    pub fn make_folder(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        self.change(path.as_ref(), |path| DirBuilder::new().mode(mode).create(path))
    }

    /// With those above it. One that exists stays as it is.
    pub fn make_folders(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        for folder in node::missing_folders(path.as_ref()) {
            self.change(&folder, |_| Ok(()))?;
        }
        DirBuilder::new().recursive(true).mode(mode).create(path)
    }

    pub fn make_link(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> io::Result<()> {
        self.change(path.as_ref(), |path| symlink(target, path))
    }

    /// A file that only its owner can open, under a name that nothing has yet.
    pub fn make_unique_file(&self, builder: &tempfile::Builder, folder: &Path) -> io::Result<(File, PathBuf)> {
        Ok(builder.tempfile_in(folder)?.keep()?)
    }

    pub fn make_unique_folder(&self, builder: &tempfile::Builder, folder: &Path) -> io::Result<PathBuf> {
        Ok(builder.clone().permissions(Permissions::from_mode(0o700)).tempdir_in(folder)?.keep())
    }

    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        self.change(to.as_ref(), |to| fs::copy(from, to).map(drop))
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        let rename_to = |from: &Path| self.change_within(to.as_ref(), Reach::Tree, |to| fs::rename(from, to));
        self.change_within(from.as_ref(), Reach::Tree, rename_to)
    }

    pub fn set_mode(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        self.change_within(path.as_ref(), Reach::Attributes, |path| {
            fs::set_permissions(path, Permissions::from_mode(mode))
        })
    }

    /// Of a link itself.
    pub fn set_owner(&self, path: impl AsRef<Path>, uid: u32, gid: u32) -> io::Result<()> {
        self.change_within(path.as_ref(), Reach::Attributes, |path| lchown(path, Some(uid), Some(gid)))
    }

    /// Returns whether it was there.
    pub fn remove_file(&self, path: impl AsRef<Path>) -> io::Result<bool> {
        was_there(self.change(path.as_ref(), |path| fs::remove_file(path)))
    }

    pub fn remove_empty_folder(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.change(path.as_ref(), |path| fs::remove_dir(path))
    }

    /// Returns whether it was there. Only a history keeps a tree: `roll_back` does not.
    pub fn remove_tree(&self, path: impl AsRef<Path>) -> io::Result<bool> {
        self.expect_change(&[Stake::tree(&path)]).map_err(io::Error::from)?;
        was_there(fs::remove_dir_all(path))
    }

    /// Leaves a note for a later task, such as that a restart is owed. No journal takes it back.
    pub fn leave_mark(&self, path: impl AsRef<Path>, text: &str) -> io::Result<()> {
        fs::write(path, text)
    }

    /// Returns whether it was there.
    pub fn remove_mark(&self, path: impl AsRef<Path>) -> io::Result<bool> {
        was_there(fs::remove_file(path))
    }

    /// Takes the `flock` by which another program guards its files. It lasts as long as the returned file.
    pub fn lock_file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let file = File::options().append(true).create(true).open(path)?;
        file.lock().map(|()| file)
    }

    /// Writes to a file of `/proc` or `/sys`.
    pub fn tell_kernel(&self, path: impl AsRef<Path>, value: &str) -> io::Result<()> {
        // In a rehearsal it is a plain file.
        OpenOptions::new().write(true).truncate(true).open(path)?.write_all(value.as_bytes())
    }

    pub fn set_hostname(&self, name: &str) -> io::Result<()> {
        Ok(nix::unistd::sethostname(name)?)
    }

    pub fn terminate(&self, process: Pid) -> io::Result<()> {
        Ok(kill(process, Signal::SIGTERM)?)
    }
}

fn was_there(removed: io::Result<()>) -> io::Result<bool> {
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true),
    }
}
