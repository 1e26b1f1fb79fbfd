//! Where the resident agent keeps things, and how it writes them.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use hostwright_host::files::draft;

/// Settings and trust. Anyone may list it.
pub(crate) const CONFIG: &str = "/etc/hostwright";
/// What must survive a reboot. Only root may enter it.
pub(crate) const STATE: &str = "/var/lib/hostwright";
/// What must survive a restart of the service, but not a reboot. Anyone may list it.
pub(crate) const RUNTIME: &str = "/run/hostwright";
/// In the folder that the settings name.
pub(crate) const METRICS_FILE: &str = "hostwright.prom";

/// Makes [`STATE`] and [`RUNTIME`], whatever the umask.
pub(crate) fn make_folders() -> io::Result<()> {
    make_folder(STATE, 0o700)?;
    make_folder(RUNTIME, 0o755)
}

pub(crate) fn make_folder(path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    let path = path.as_ref();
    let made = fs::create_dir_all(path).and_then(|()| fs::set_permissions(path, Permissions::from_mode(mode)));
    made.map_err(cannot("make", path))
}

/// Gives a file new content. After a crash or on a full disk it has the old content or the new.
pub(crate) fn replace(path: impl AsRef<Path>, bytes: &[u8], mode: u32) -> io::Result<()> {
    replace_from(path.as_ref(), bytes, mode)
}

/// As [`replace`]. The new file is born in its folder, and so gets that folder's SELinux label.
pub(crate) fn replace_from(path: &Path, mut content: impl Read, mode: u32) -> io::Result<()> {
    draft::replace(path, &mut content, mode).map_err(cannot("write", path))
}

/// Removes a file or a whole folder, and says whether it was there.
pub(crate) fn remove(path: impl AsRef<Path>) -> io::Result<bool> {
    let path = path.as_ref();
    let remove = |found: fs::Metadata| if found.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    Ok(unless_missing(path.symlink_metadata().and_then(remove)).map_err(cannot("remove", path))?.is_some())
}

/// A file's content, if the file exists.
pub(crate) fn read(path: impl AsRef<Path>) -> io::Result<Option<Vec<u8>>> {
    unless_missing(fs::read(&path)).map_err(cannot("read", &path))
}

/// There are none in a folder that cannot be read.
pub(crate) fn files_in(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Opens a file of [`RUNTIME`] for `flock`. Only root may, so that nobody else can hold the lock.
pub(crate) fn lock_file(name: &str) -> io::Result<File> {
    make_folder(RUNTIME, 0o755)?;
    let path = Path::new(RUNTIME).join(name);
    File::options().read(true).append(true).create(true).mode(0o600).open(&path).map_err(cannot("open", &path))
}

pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Puts the action and the path into an error, and keeps its kind.
pub(crate) fn cannot(action: &str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.as_ref().display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        replace(&path, b"old", 0o640).unwrap();
        // Reading a folder fails, here after three bytes have been written.
        let error = replace_from(&path, b"new".chain(File::open("/").unwrap()), 0o600).unwrap_err();
        assert!(error.to_string().starts_with(&format!("cannot write {}: ", path.display())), "{error}");
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
