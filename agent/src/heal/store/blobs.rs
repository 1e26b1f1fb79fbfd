//! The content of pinned files, by hash.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use hostwright_host::files::checksum::copy_hashing;
use hostwright_proto::Blob;

use super::envelope::damaged;
use crate::heal::fault;
use crate::resident::paths::{self, cannot};

/// The largest file that is stored for a repair.
pub(in crate::heal) const SIZE_LIMIT: u64 = 256 << 20;

pub(in crate::heal) fn path_of(blob: &Blob) -> PathBuf {
    super::path("blobs").join(hex::encode(&blob.sha256))
}

/// Opens a path that another user may control: never through a link, and never to wait on a pipe.
pub(in crate::heal) fn open_plain(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(ErrorKind::InvalidInput.into()) }
}

/// Copies a file out from its start, and fails at the end if it was not the blob.
pub(in crate::heal) fn copy_verified(mut file: &File, blob: &Blob, into: &mut dyn Write) -> io::Result<()> {
    file.rewind()?;
    if copy_hashing(&mut file, into)? == blob.sha256 { Ok(()) } else { Err(damaged()) }
}

/// One that is over `hash_up_to` bytes is only measured.
pub(in crate::heal) fn verify(blob: &Blob, hash_up_to: u64) -> io::Result<()> {
    let path = path_of(blob);
    let verified = File::open(&path).and_then(|file| match file.metadata()?.len() {
        size if size != blob.size => Err(damaged()),
        size if size > hash_up_to => Ok(()),
        _ => copy_verified(&file, blob, &mut io::sink()),
    });
    verified.map_err(cannot("read", &path))
}

/// Stores a blob unless it is there: from `holder` if that file is still the blob, and else through `fetch`.
pub(in crate::heal) fn add(
    blob: &Blob,
    holder: Option<&Path>,
    fetch: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if verify(blob, u64::MAX).is_ok() {
        return Ok(());
    }
    let (folder, path) = (super::path("blobs"), path_of(blob));
    paths::make_folder(&folder, 0o700)?;
    let store = || {
        let mut draft = hostwright_host::files::draft::Draft::of(&path, 0o600)?;
        let mut file = draft.file();
        let local = holder.and_then(|path| open_plain(path).ok());
        let copied = local.map(|local| io::copy(&mut local.take(blob.size), &mut file)).transpose()?;
        if copied.is_none() || copy_verified(file, blob, &mut io::sink()).is_err() {
            file.set_len(0)?;
            file.rewind()?;
            fetch(&mut file)?;
        }
        file.sync_all()?;
        fault::point("while content is stored");
        draft.replace()?;
        draft.sync_folder()
    };
    store().map_err(cannot("write", &path))
}
