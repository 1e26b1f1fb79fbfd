//! Replacing a file atomically: a draft is filled and given its attributes, and then takes its place.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use hostwright_ostext::{from_os, to_path};
use hostwright_proto as proto;
use rustix::fs::{XattrFlags, getxattr, listxattr, removexattr, setxattr};

use super::attributes::{Differences, Wanted, When};
use super::draft::Draft;
use super::handle::Handle;
use super::links::{self, Place};
use super::node::{Kind, Node};
use super::work_folder::WorkFolder;
use super::{mode, selinux};
use crate::failure::{Attempt, Failure, Result, refuse};
use crate::program::Program;
use crate::{Context, expand, words};

const ACL: &[u8] = b"system.posix_acl_access";

#[derive(Clone, Debug)]
pub enum Content {
    Bytes(Vec<u8>),
    /// On the controller.
    Blob(proto::Blob),
    /// Another file on the host.
    File(PathBuf),
}

#[derive(Debug)]
pub struct Write {
    pub path: PathBuf,
    pub content: Content,
    /// A link here is replaced, not followed.
    pub old: Option<Node>,
    pub wanted: Wanted,
    pub backup: bool,
    pub validate: Option<String>,
}

impl Content {
    /// Empty for another file, which would have to be read.
    pub(crate) fn sha256(&self) -> Vec<u8> {
        match self {
            Self::Bytes(bytes) => ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().into(),
            Self::Blob(blob) => blob.sha256.clone(),
            Self::File(_) => Vec::new(),
        }
    }

    pub(super) fn copy_to(&self, into: &mut impl io::Write, context: &Context) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => into.write_all(bytes),
            Self::Blob(blob) => context.link.fetch(blob, into),
            Self::File(path) => io::copy(&mut File::open(links::existing_source(path)?.path())?, into).map(drop),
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
        let validated = self.validated(old.as_ref(), context)?;
        let (draft, beside) = match Draft::of(&place.path(), 0o600) {
            Err(error) if in_place.is_some() && barred(&error) => {
                (Draft::of(&std::env::temp_dir().join(path.file_name().unwrap_or_default()), 0o600), false)
            }
            draft => (draft, true),
        };
        let mut draft = draft.cannot("write", path)?;
        match validated {
            Some(mut validated) => io::copy(&mut validated, &mut draft.file()).map(drop),
            None => self.content.copy_to(&mut draft.file(), context),
        }
        .cannot("write", path)?;
        let handle = Handle::of(draft.file()).cannot("write", path)?;
        if beside {
            self.set_attributes(&handle, old.as_ref(), context)?;
        }
        draft.file().sync_all().cannot("write", path)?;
        let kept = old.as_ref().filter(|_| self.backup).map(|old| back_up(old, place, path).cannot("back up", path));
        let kept = kept.transpose()?;

        let replaced = if beside { draft.replace() } else { Err(ErrorKind::PermissionDenied.into()) };
        let written = match (replaced, in_place) {
            (Ok(()), _) => &handle,
            (Err(error), Some(old)) if barred(&error) => {
                overwrite(old, &handle).cannot("write", path)?;
                old
            }
            (Err(error), _) if error.kind() == ErrorKind::ResourceBusy => {
                refuse!("cannot replace {}, which is a mount point: unsafe_writes writes in place", path.display())
            }
            (Err(error), _) => return Err(error).cannot("replace", path),
        };
        // Nobody can run a file while it is open for writing.
        drop(draft);
        // Flags come last, since an immutable file cannot be renamed.
        self.wanted.set_on(written, path, path, context)?;
        // Not every filesystem can sync a folder, and the file is in place either way.
        let _ = File::open(place.folder()).and_then(|folder| folder.sync_all());
        Ok(kept)
    }

    /// The content, once the task's validator has accepted it. Until then it stays out of the file's own folder, where
    /// a daemon might read it.
    fn validated(&self, old: Option<&Handle>, context: &Context) -> Result<Option<File>> {
        let Some(command) = self.validate.as_deref().filter(|command| !command.is_empty()) else { return Ok(None) };
        if !command.contains("%s") {
            refuse!("validate must contain %s: {command}");
        }
        let folder = WorkFolder::temporary(context)?;
        let copy = folder.path().join(self.path.file_name().unwrap_or_default());
        // It is closed again at once, since a validator may want to run it.
        let written = File::create_new(&copy).and_then(|mut file| self.content.copy_to(&mut file, context));
        let content = written.and_then(|()| File::open(&copy)).cannot("write a copy to validate of", &self.path)?;
        self.set_attributes(&Handle::of(&content).cannot("open", &copy)?, old, context)?;
        self.validate(command, &copy, context)?;
        Ok(Some(content))
    }

    /// Gives the new file what the old one had, or what a new one gets, with the task's own attributes on top.
    fn set_attributes(&self, new: &Handle, old: Option<&Handle>, context: &Context) -> Result<()> {
        let path = &self.path;
        let base_mode = match old {
            Some(old) => inherit(new, old).cannot("keep the attributes of", path)?,
            None => {
                let label = selinux::enabled().then(|| selinux::default_label(path, Kind::File, context)).flatten();
                Differences { label, ..Differences::default() }.apply(new, path)?;
                0o666 & !mode::umask()
            }
        };
        let mut node = self.wanted.complete(new.node().cannot("look at", path)?, &new.path(), path, context);
        // A draft has only its descriptor's link for a name, and that link has a label of its own.
        node.label = selinux::label_behind(&new.path());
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

    fn validate(&self, command: &str, new: &Path, context: &Context) -> Result<()> {
        let file = from_os(new);
        let fill = |word: &String| {
            let word = expand::text(word, context.environment);
            word.split("%%").map(|part| part.replace("%s", &file)).collect::<Vec<_>>().join("%")
        };
        let mut argv = words::split(command)?.iter().map(fill).collect::<Vec<_>>().into_iter();
        let name = argv.next().unwrap_or_default();
        let program = crate::program::find(&name, context).filter(|_| !name.contains('/'));
        let output = Program::users(program.unwrap_or(name.into()), context).args(argv).run()?;
        if output.rc != 0 {
            let msg = format!("failed to validate {}: {}", self.path.display(), output.complaint());
            return Err(Failure::of_program(msg, output));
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
    let length = match listxattr(old.path(), &mut names[..]).map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Unsupported => 0,
        listed => listed?,
    };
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
    let mut copy = Draft::of(&place.path(), 0o600)?;
    io::copy(&mut File::open(old.path())?, &mut copy.file())?;
    let handle = Handle::of(copy.file())?;
    let mode = Some(inherit(&handle, old)?);
    copy_extended(old, &handle, |name| name == ACL)?;
    let (accessed, modified) = (Some(When::At(node.accessed)), Some(When::At(node.modified)));
    let rest = Differences { mode, accessed, modified, ..Differences::default() };
    rest.apply(&handle, path).map_err(io::Error::from)?;
    copy.file().sync_all()?;
    let stamp = jiff::ZonedDateTime::now().strftime("%Y-%m-%d@%H:%M:%S").to_string();
    // Ansible's number is that of a process per task; ours counts on from the agent's.
    let mut number = std::process::id();
    loop {
        let name = |path: &Path| format!("{}.{number}.{stamp}~", from_os(path));
        match copy.create(&to_path(&name(&place.path()))) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return created.map(|()| name(path)),
        }
        number += 1;
    }
}
