//! The host's files in the copy: an overlay on each mount, whose changes go to one tmpfs.
//!
//! No file of the host's is ever bound, not even read-only, since a socket or a FIFO would still lead to its process.
//! Behind an overlay those are dead.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hostwright_host::wait::detached;
use hostwright_modules::unescape_mount_field;
use hostwright_ostext::{from_bytes, from_os, to_path};
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::sys::statvfs::statvfs;
use serde::{Deserialize, Serialize};

use super::NONE;
use crate::rehearsal::Step;

/// Any folder would do. It is covered only in this process's namespace, and after the host's mounts have been opened.
const SCRATCH: &str = "/tmp";
/// They hold no files, or appear only when they are used.
const NOT_FILES: [&str; 17] = [
    "autofs",
    "binfmt_misc",
    "bpf",
    "cgroup",
    "cgroup2",
    "configfs",
    "debugfs",
    "devpts",
    "devtmpfs",
    "hugetlbfs",
    "mqueue",
    "nfsd",
    "nsfs",
    "proc",
    "rpc_pipefs",
    "sysfs",
    "tracefs",
];
/// The mounts below these are containers' own. An overlay would keep a volume in use after its pod has moved away.
const OF_CONTAINERS: [&str; 8] = [
    "/run/containerd",
    "/run/docker",
    "/run/k3s",
    "/var/lib/containers/storage",
    "/var/lib/docker/containers",
    "/var/lib/docker/overlay2",
    "/var/lib/kubelet/plugins",
    "/var/lib/kubelet/pods",
];
/// How the names begin of the filesystems that wait for a server, on this machine or another.
const WITH_SERVER: [&str; 8] = ["9p", "ceph", "cifs", "fuse", "lustre", "nfs", "smb", "virtiofs"];
const SERVER_LIMIT: Duration = Duration::from_secs(3);
const LABEL: &str = "security.selinux";
/// The most that is copied of a mount that overlayfs does not take, such as the EFI partition.
const COPY_LIMIT: u64 = 64 << 20;
/// What each name counts for, towards that limit.
const NAME_COST: u64 = 4096;

/// One overlay.
#[derive(Serialize, Deserialize)]
pub(in crate::rehearsal) struct Layer {
    pub(in crate::rehearsal) point: String,
    /// In the tmpfs.
    pub(in crate::rehearsal) upper: String,
    /// In the tmpfs, unless it is the host's own mount.
    pub(in crate::rehearsal) lower: Option<String>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Mount {
    pub(super) point: PathBuf,
    flags: MsFlags,
    fstype: String,
}

/// Each point's topmost mount, parents first.
pub(super) fn parse_mounts(table: &[u8]) -> Vec<Mount> {
    let parse = |line: &str| {
        let (place, filesystem) = line.split_once(" - ")?;
        let mut fields = place.split(' ').skip(4);
        let point = to_path(&unescape_mount_field(fields.next()?));
        let flags = fields.next()?.split(',').map(|option| match option {
            "ro" => MsFlags::MS_RDONLY,
            "nosuid" => MsFlags::MS_NOSUID,
            "noexec" => MsFlags::MS_NOEXEC,
            _ => MsFlags::empty(),
        });
        Some((point.clone(), Mount { point, flags: flags.collect(), fstype: filesystem.split(' ').next()?.into() }))
    };
    BTreeMap::from_iter(from_bytes(table).lines().filter_map(parse)).into_values().collect()
}

/// The mounts that hold the host's files.
fn mounts_with_files(table: &[u8]) -> impl Iterator<Item = Mount> {
    let has_files = |mount: &Mount| {
        let is_kernels = ["/proc", "/sys", "/dev"].iter().any(|folder| mount.point.starts_with(folder));
        let is_containers = OF_CONTAINERS.iter().any(|folder| mount.point.starts_with(folder));
        let is_hosts = (!is_kernels || mount.point == Path::new("/dev/shm")) && !is_containers;
        is_hosts && !NOT_FILES.contains(&mount.fstype.as_str())
    };
    parse_mounts(table).into_iter().filter(has_files)
}

/// The points of those whose server does not answer.
pub(super) fn silent_mounts(table: &[u8]) -> Vec<PathBuf> {
    let has_server = |mount: &Mount| WITH_SERVER.iter().any(|start| mount.fstype.starts_with(start));
    let ask = |Mount { point, .. }| (point.clone(), detached(move || statvfs(&point)));
    let asked = Vec::from_iter(mounts_with_files(table).filter(has_server).map(ask));
    let deadline = Instant::now() + SERVER_LIMIT;
    let mut silent = Vec::new();
    for (point, answer) in asked {
        if answer.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_err() {
            silent.push(point);
        }
    }
    silent
}

pub(super) fn open_mounts(table: &[u8], silent: &[PathBuf]) -> Vec<(Mount, io::Result<File>)> {
    let open = |mount: Mount| {
        if silent.iter().any(|point| mount.point.starts_with(point)) {
            return (mount, Err(io::Error::other("its server does not answer")));
        }
        let opened = File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(&mount.point);
        (mount, opened)
    };
    mounts_with_files(table).map(open).collect()
}

pub(super) struct Builder {
    pub(super) layers: Vec<Layer>,
    pub(super) warnings: Vec<String>,
    folders: u32,
}

impl Builder {
    pub(super) fn new(space_mib: u64) -> io::Result<Self> {
        let options = format!("size={space_mib}m,mode=755");
        mount(Some("rehearsal"), SCRATCH, Some("tmpfs"), MsFlags::empty(), Some(options.as_str()))
            .cannot("mount a tmpfs")?;
        let builder = Self { layers: Vec::new(), warnings: Vec::new(), folders: 0 };
        fs::create_dir(builder.path_of("/"))?;
        Ok(builder)
    }

    pub(super) fn open_scratch(&self) -> io::Result<File> {
        File::open(SCRATCH)
    }

    pub(super) fn in_scratch(&self, name: &str) -> PathBuf {
        Path::new(SCRATCH).join(name)
    }

    /// Where a path of the copy is for now.
    pub(super) fn path_of(&self, point: impl AsRef<Path>) -> PathBuf {
        self.in_scratch("root").join(point.as_ref().strip_prefix("/").unwrap_or(point.as_ref()))
    }

    /// Gives its name in the tmpfs.
    pub(super) fn new_folder(&mut self) -> io::Result<String> {
        self.folders += 1;
        let name = self.folders.to_string();
        fs::create_dir(self.in_scratch(&name)).map(|()| name)
    }

    pub(super) fn add_files_of_host(&mut self, mounts: Vec<(Mount, io::Result<File>)>) -> io::Result<()> {
        let mut read_only = Vec::new();
        for (mount, opened) in mounts {
            let added = match opened {
                Ok(opened) => self.add(&mount, &opened),
                // Another mount hides it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(error) => Err(error),
            };
            match added {
                Ok(true) if mount.flags.contains(MsFlags::MS_RDONLY) => read_only.push(mount),
                Ok(_) => {}
                Err(error) if mount.point == Path::new("/") => return Err(error).cannot("put an overlay on /"),
                Err(error) => self.warnings.push(format!(
                    "the rehearsal lacks the files of {} ({}): {error}",
                    mount.point.display(),
                    mount.fstype
                )),
            }
        }
        read_only.into_iter().try_for_each(|mount| remount_read_only(&self.path_of(&mount.point), mount.flags))
    }

    /// Returns whether it has made a mount.
    fn add(&mut self, mount: &Mount, opened: &File) -> io::Result<bool> {
        let (source, target) =
            (PathBuf::from(format!("/proc/self/fd/{}", opened.as_raw_fd())), self.path_of(&mount.point));
        // The host may have changed since its mounts were listed, and a link would lead out of the copy.
        if target.canonicalize()?.components().ne(target.components()) {
            return Err(io::Error::other("a link is in the way"));
        }
        let (found, mut budget) = (opened.metadata()?, COPY_LIMIT);
        if !found.is_dir() {
            if found.is_file() {
                fs::remove_file(&target)?;
                copy_node(&source, &found, &target, &mut budget)?;
            }
            return Ok(false);
        }
        let flags = (mount.flags - MsFlags::MS_RDONLY) | MsFlags::MS_NODEV;
        match self.overlay(&mount.point, &source, None, flags) {
            Err(_) if mount.point != Path::new("/") => {}
            result => return result.map(|()| true),
        }
        let name = self.new_folder()?;
        let lower = self.in_scratch(&name);
        if let Err(error) = copy_node(&source, &found, &lower, &mut budget) {
            fs::remove_dir_all(lower)?;
            return Err(io::Error::other(format!("overlayfs does not take it, and it cannot be copied: {error}")));
        }
        self.overlay(&mount.point, &lower, Some(name), flags).map(|()| true)
    }

    pub(super) fn overlay(
        &mut self,
        point: &Path,
        lower: &Path,
        name: Option<String>,
        flags: MsFlags,
    ) -> io::Result<()> {
        let (upper, work) = (self.new_folder()?, self.new_folder()?);
        take_attributes(&self.in_scratch(&upper), &fs::metadata(lower)?)?;
        take_label(&self.in_scratch(&upper), lower);
        // Without these three, the upper folder holds each changed file whole and under its own name.
        let options = format!(
            "lowerdir={},upperdir={SCRATCH}/{upper},workdir={SCRATCH}/{work},index=off,metacopy=off,redirect_dir=nofollow",
            lower.display()
        );
        mount(Some("overlay"), &self.path_of(point), Some("overlay"), flags, Some(options.as_str()))?;
        self.layers.push(Layer { point: from_os(point), upper, lower: name });
        Ok(())
    }
}

pub(super) fn remount_read_only(point: &Path, flags: MsFlags) -> io::Result<()> {
    let flags = flags | MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | MsFlags::MS_NODEV;
    mount(NONE, point, NONE, flags, NONE).cannot(format_args!("make {} read-only", point.display()))
}

fn take_attributes(path: &Path, of: &Metadata) -> io::Result<()> {
    lchown(path, Some(of.uid()), Some(of.gid()))?;
    if of.is_symlink() { Ok(()) } else { fs::set_permissions(path, of.permissions()) }
}

/// Under SELinux, a confined program could not use what has the label of the tmpfs.
pub(super) fn take_label(path: &Path, of: &Path) {
    let mut label = [0; 256];
    if let Ok(length) = rustix::fs::getxattr(of, LABEL, &mut label[..]) {
        let _ = rustix::fs::lsetxattr(path, LABEL, &label[..length], rustix::fs::XattrFlags::empty());
    }
}

/// Copies files, links and folders, and stays on one filesystem.
fn copy_node(source: &Path, found: &Metadata, target: &Path, budget: &mut u64) -> io::Result<()> {
    let too_large = || io::Error::other(format!("it is over {} MiB", COPY_LIMIT >> 20));
    *budget = budget.checked_sub(found.len().max(NAME_COST)).ok_or_else(too_large)?;
    if found.is_symlink() {
        symlink(fs::read_link(source)?, target)?;
    } else if found.is_file() {
        fs::copy(source, target)?;
    } else if found.is_dir() {
        fs::create_dir_all(target)?;
        for entry in fs::read_dir(source)? {
            let entry = entry?;
            let (member, place) = (entry.metadata()?, target.join(entry.file_name()));
            if member.is_dir() && member.dev() != found.dev() {
                fs::create_dir(place)?;
            } else {
                copy_node(&entry.path(), &member, &place, budget)?;
            }
        }
    } else {
        return Ok(());
    }
    if !found.is_symlink() {
        take_label(target, source);
    }
    take_attributes(target, found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_topmost_mount_of_each_point_and_parents_first() {
        let table = b"3 2 0:3 / /a\\040b/c rw,noexec - xfs /dev/c rw\n\
            2 1 0:2 / /a\\040b rw shared:1 - autofs systemd-1 rw\n\
            4 2 0:4 / /a\\040b ro,nosuid,relatime shared:2 master:3 - vfat /dev/b rw\n\
            1 0 0:1 / / rw - ext4 /dev/a rw\n";
        let mount = |point: &str, flags, fstype: &str| Mount { point: point.into(), flags, fstype: fstype.into() };
        let expected = [
            mount("/", MsFlags::empty(), "ext4"),
            mount("/a b", MsFlags::MS_RDONLY | MsFlags::MS_NOSUID, "vfat"),
            mount("/a b/c", MsFlags::MS_NOEXEC, "xfs"),
        ];
        assert_eq!(parse_mounts(table), expected);
    }
}
