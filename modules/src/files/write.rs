//! Replacing a file atomically: a private file beside it is filled, given its attributes, checked and renamed.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use hostwright_proto as proto;
use rustix::fs::{XattrFlags, getxattr, listxattr, removexattr, setxattr};
use tempfile::NamedTempFile;

use super::attributes::{Differences, Wanted, When};
use super::handle::Handle;
use super::links::Place;
use super::node::{Kind, Node};
use super::{mode, selinux};
use crate::Context;
use crate::failure::{Attempt, Result, refuse};
use crate::host::program::Program;
use crate::host::{expand, words};

/// How the names of our temporary files begin. Programs that read a folder of settings pass over such names.
pub const TEMPORARY: &str = ".hostwright-";
const ACL: &[u8] = b"system.posix_acl_access";

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Bytes(Vec<u8>),
    /// On the controller.
    Blob(proto::Blob),
    /// Another file on the host.
    File(PathBuf),
}

#[derive(Debug)]
pub(crate) struct Write {
    pub(crate) path: PathBuf,
    pub(crate) content: Content,
    /// A link here is replaced, not followed.
    pub(crate) old: Option<Node>,
    pub(crate) wanted: Wanted,
    pub(crate) backup: bool,
    pub(crate) validate: Option<String>,
}

impl Content {
    pub(super) fn pour(&self, into: &mut impl io::Write, context: &Context) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => into.write_all(bytes),
            Self::Blob(blob) => context.link.fetch(blob, into),
            Self::File(path) => io::copy(&mut File::open(path)?, into).map(drop),
        }
    }
}

impl Write {
    /// Returns where the old file was kept, if it was.
    pub(super) fn apply(&self, place: &Place, context: &Context) -> Result<Option<String>> {
        let path = &self.path;
        let old = self.old.as_ref().filter(|old| old.kind == Kind::File);
        let old = old.map(|old| Handle::reopen_at(&place.path(), path, old)).transpose()?;
        let in_place = old.as_ref().filter(|_| self.wanted.unsafe_writes);
        let (new, beside) = match self.temporary(&place.folder()) {
            Err(error) if in_place.is_some() && barred(&error) => (self.temporary(&std::env::temp_dir()), false),
            new => (new, true),
        };
        let (mut file, new) = new.cannot("write", path)?.into_parts();
        self.content.pour(&mut file, context).cannot("write", path)?;
        let handle = Handle::of(&file).cannot("write", path)?;
        // Other programs have no way to the held folder.
        let named = if beside { path.with_file_name(new.file_name().unwrap_or_default()) } else { new.to_path_buf() };
        if beside {
            self.dress(&handle, &named, old.as_ref(), context)?;
        }
        file.sync_all().cannot("write", path)?;
        // A validator may want to run the file, which nobody can while it is open for writing.
        drop(file);
        self.validate(&named, context)?;
        let kept = old.as_ref().filter(|_| self.backup).map(|old| back_up(old, place, path).cannot("back up", path));
        let kept = kept.transpose()?;

        let refused = if beside {
            new.persist(place.path()).err().map(|refusal| (refusal.error, refusal.path))
        } else {
            Some((ErrorKind::PermissionDenied.into(), new))
        };
        let written = match (refused, in_place) {
            (None, _) => &handle,
            (Some((error, _new)), Some(old)) if barred(&error) => {
                overwrite(old, &handle).cannot("write", path)?;
                old
            }
            (Some((error, _)), _) if error.kind() == ErrorKind::ResourceBusy => {
                refuse!("cannot replace {}, which is a mount point: unsafe_writes writes in place", path.display())
            }
            (Some((error, _)), _) => return Err(error).cannot("replace", path),
        };
        // Flags come last, since an immutable file cannot be renamed.
        self.wanted.impose(written, path, path, context)?;
        // Not every filesystem can sync a folder, and the file is in place either way.
        let _ = File::open(place.folder()).and_then(|folder| folder.sync_all());
        Ok(kept)
    }

    fn temporary(&self, folder: &Path) -> io::Result<NamedTempFile> {
        // Some validators go by the extension.
        let extension = self.validate.as_ref().and(self.path.extension());
        let suffix = extension.map(|extension| format!(".{}", extension.display())).unwrap_or_default();
        let create = |path: &Path| OpenOptions::new().write(true).create_new(true).mode(0o600).open(path);
        tempfile::Builder::new().prefix(TEMPORARY).suffix(&suffix).make_in(folder, create)
    }

    /// Gives the new file what the old one had, or what a new one gets, with the task's own attributes on top.
    fn dress(&self, new: &Handle, source: &Path, old: Option<&Handle>, context: &Context) -> Result<()> {
        let path = &self.path;
        let base_mode = match old {
            Some(old) => inherit(new, old).cannot("keep the attributes of", path)?,
            None => {
                let label = selinux::enabled().then(|| selinux::default_label(path, Kind::File, context)).flatten();
                Differences { label, ..Differences::default() }.apply(new, path)?;
                0o666 & !mode::umask()
            }
        };
        let mut node = self.wanted.complete(new.node().cannot("look at", path)?, source, path, context);
        node.mode = base_mode;
        let differences = self.wanted.differences(&node);
        let reowned = differences.uid.is_some() || differences.gid.is_some();
        let mode = differences.mode.unwrap_or(if reowned { base_mode & !0o6000 } else { base_mode });
        Differences { mode: None, flags: None, ..differences }.apply(new, path)?;
        if let Some(old) = old {
            // An ACL opens the file up as its mode does, so it waits for the owner.
            copy_extended(old, new, |name| name == ACL).cannot("keep the ACL of", path)?;
        }
        match fs::set_permissions(new.path(), Permissions::from_mode(mode)) {
            // Such as on vfat. A mode that the task asked for is tried again, and fails then.
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) => Ok(()),
            result => result.cannot("change the mode of", path),
        }
    }

    fn validate(&self, new: &Path, context: &Context) -> Result<()> {
        let Some(command) = self.validate.as_deref().filter(|command| !command.is_empty()) else { return Ok(()) };
        if !command.contains("%s") {
            refuse!("validate must contain %s: {command}");
        }
        let file = new.display().to_string();
        let fill = |word: &String| {
            let word = expand::text(word, context.environment);
            word.split("%%").map(|part| part.replace("%s", &file)).collect::<Vec<_>>().join("%")
        };
        let mut argv = words::split(command)?.iter().map(fill).collect::<Vec<_>>().into_iter();
        let name = argv.next().unwrap_or_default();
        let program = crate::host::program::find(&name, context).filter(|_| !name.contains('/'));
        let output = Program::users(program.unwrap_or(name.into()), context).args(argv).run()?;
        if output.rc != 0 {
            refuse!("failed to validate {}: {}", self.path.display(), output.complaint());
        }
        Ok(())
    }
}

/// Whether an error says that a file cannot be replaced, though it might be overwritten.
fn barred(error: &io::Error) -> bool {
    use ErrorKind::{CrossesDevices, NotFound, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    matches!(error.kind(), PermissionDenied | ResourceBusy | CrossesDevices | ReadOnlyFilesystem | NotFound)
}

fn overwrite(old: &Handle, new: &Handle) -> io::Result<()> {
    let mut source = File::open(new.path())?;
    io::copy(&mut source, &mut File::create(old.path())?).map(drop)
}

/// Copies the owner and the extended attributes other than the ACL. Returns the mode, which is left to the caller.
fn inherit(new: &Handle, old: &Handle) -> io::Result<u32> {
    let node = old.node()?;
    // Only root can give a file away. Anyone else keeps the group if they can, and never lends out their own ID.
    let kept = chown(new.path(), Some(node.uid), Some(node.gid)).is_ok();
    if !kept {
        let _ = chown(new.path(), None, Some(node.gid));
    }
    // The folder's default ACL does not apply to a file that was there already.
    let _ = removexattr(new.path(), ACL);
    // These vouch for the old content, and the kernel drops or renews them on any write.
    let stale: [&[u8]; 4] = [ACL, b"security.capability", b"security.ima", b"security.evm"];
    copy_extended(old, new, |name| !stale.contains(&name))?;
    Ok(if kept { node.mode } else { node.mode & !0o6000 })
}

fn copy_extended(old: &Handle, new: &Handle, wanted: impl Fn(&[u8]) -> bool) -> io::Result<()> {
    // The kernel's limit for both.
    let (mut names, mut value) = (vec![0; 64 << 10], vec![0; 64 << 10]);
    let length = listxattr(old.path(), &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty() && wanted(name)) {
        let copied = getxattr(old.path(), name, &mut value[..])
            .and_then(|length| setxattr(new.path(), name, &value[..length], XattrFlags::empty()));
        match copied.map_err(io::Error::from) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            copied => copied?,
        }
    }
    Ok(())
}

fn back_up(old: &Handle, place: &Place, path: &Path) -> io::Result<String> {
    let node = old.node()?;
    let mut copy = tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(place.folder())?;
    io::copy(&mut File::open(old.path())?, copy.as_file_mut())?;
    let handle = Handle::of(copy.as_file())?;
    let mode = Some(inherit(&handle, old)?);
    copy_extended(old, &handle, |name| name == ACL)?;
    let (accessed, modified) = (Some(When::At(node.accessed)), Some(When::At(node.modified)));
    let rest = Differences { mode, accessed, modified, ..Differences::default() };
    rest.apply(&handle, path).map_err(|failure| io::Error::other(failure.msg))?;
    copy.as_file().sync_all()?;
    let stamp = jiff::ZonedDateTime::now().strftime("%Y-%m-%d@%H:%M:%S").to_string();
    // Ansible's number is that of a process per task; ours counts on from the agent's.
    let mut number = std::process::id();
    loop {
        let name = |path: &Path| format!("{}.{number}.{stamp}~", path.display());
        match copy.persist_noclobber(name(&place.path())) {
            Ok(_) => return Ok(name(path)),
            Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => copy = refusal.file,
            Err(refusal) => return Err(refusal.error),
        }
        number += 1;
    }
}
