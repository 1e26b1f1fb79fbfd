//! `stat`: what is at a path.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use hostwright_host::claim;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::files::{checksum, flags, node, selinux};
use hostwright_host::foresight;
use hostwright_host::program::Program;
use hostwright_host::{Context, expand, names};
use hostwright_ostext::from_os;
use hostwright_proto as proto;
use nix::unistd::{AccessFlags, access};

use crate::driver::healing::Purpose;
use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;
use crate::value::to_value;

impl QueryModule for proto::Stat {
    type Returns = proto::StatResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let path = &expand::path(self.path(), context.environment);
        foresight::note_read(claim::node(path), context);
        let metadata = match if self.follow() { fs::metadata(path) } else { fs::symlink_metadata(path) } {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                report.returns.stat = Some(proto::PathStatus { exists: Some(false), ..Default::default() });
                return Ok(());
            }
            metadata => metadata.cannot("look at", path)?,
        };
        let may = |flag| Some(access(path, flag).is_ok());
        let mut status = inode(path, &metadata, context);
        if metadata.is_file() && self.get_checksum.unwrap_or(true) && may(AccessFlags::R_OK) == Some(true) {
            status.checksum = Some(checksum::of_file(path, self.checksum_algorithm()).cannot("read", path)?);
        }
        let unknown = || ("unknown".into(), "unknown".into());
        let wants_mime = self.get_mime.unwrap_or(true) && context.reads_any(["stat.mimetype", "stat.charset"]);
        let (mimetype, charset) = wants_mime.then(|| mime(path, context).unwrap_or_else(unknown)).unzip();
        let flags = self.get_attributes.unwrap_or(true).then(|| {
            let flags =
                ((metadata.is_file() || metadata.is_dir()) && !path.is_symlink()).then(|| flags::describe(path));
            flags.flatten().unwrap_or(proto::InodeFlags { attr_flags: Some(String::new()), ..Default::default() })
        });
        let target = metadata.is_symlink().then(|| fs::read_link(path)).transpose().cannot("read", path)?;
        report.returns.stat = Some(proto::PathStatus {
            exists: Some(true),
            status: Some(status),
            blocks: Some(metadata.blocks()),
            block_size: Some(metadata.blksize()),
            device_type: Some(metadata.rdev()),
            readable: may(AccessFlags::R_OK),
            writeable: may(AccessFlags::W_OK),
            executable: may(AccessFlags::X_OK),
            lnk_source: target.as_ref().map(|_| from_os(node::resolve(path))),
            lnk_target: target.map(|target| from_os(&target)),
            mimetype,
            charset,
            flags,
            selinux_context: if self.get_selinux_context() { label_parts(path, self.follow()) } else { Vec::new() },
        });
        Ok(())
    }

    fn may_be_look(&self) -> bool {
        true
    }

    fn purpose(&self) -> Purpose<'_> {
        Purpose::DescribePath(self.path())
    }
}

/// The user, role, type and, if the policy has levels, the level.
fn label_parts(path: &Path, follow: bool) -> Vec<proto::Value> {
    match if follow { selinux::label_behind(path) } else { selinux::label(path) } {
        Some(label) => label.splitn(4, ':').map(|part| to_value(part.into())).collect(),
        None => vec![proto::Value::default(); 3],
    }
}

fn mime(path: &Path, context: &Context) -> Option<(String, String)> {
    let file = Program::tool("file", context).ok()?.args(["--brief", "--mime-type", "--mime-encoding", "--"]);
    let output = file.arg(path).check().ok()?;
    let (mimetype, charset) = output.stdout.trim().split_once("; charset=")?;
    Some((mimetype.into(), charset.into()))
}

fn seconds(whole: i64, nanoseconds: i64) -> f64 {
    whole as f64 + nanoseconds as f64 * 1e-9
}

pub(super) fn inode(path: &Path, metadata: &Metadata, context: &Context) -> proto::Inode {
    let (pw_name, gr_name) = (names::user_name(metadata.uid()), names::group_name(metadata.gid()));
    proto::Inode { pw_name, gr_name, ..inode_without_names(path, metadata, context) }
}

pub(super) fn inode_without_names(path: &Path, metadata: &Metadata, context: &Context) -> proto::Inode {
    let blocks = (!context.link.is_before_2_22()).then(|| metadata.blocks());
    let kind = metadata.file_type();
    let bit = |bit: u32| Some(metadata.mode() & bit != 0);
    proto::Inode {
        path: Some(from_os(path)),
        mode: Some(format!("{:04o}", metadata.mode() & 0o7777)),
        isdir: Some(kind.is_dir()),
        ischr: Some(kind.is_char_device()),
        isblk: Some(kind.is_block_device()),
        isreg: Some(kind.is_file()),
        isfifo: Some(kind.is_fifo()),
        islnk: Some(kind.is_symlink()),
        issock: Some(kind.is_socket()),
        uid: Some(metadata.uid()),
        gid: Some(metadata.gid()),
        size: Some(metadata.len()),
        inode: Some(metadata.ino()),
        dev: Some(metadata.dev()),
        nlink: Some(metadata.nlink()),
        atime: Some(seconds(metadata.atime(), metadata.atime_nsec())),
        mtime: Some(seconds(metadata.mtime(), metadata.mtime_nsec())),
        ctime: Some(seconds(metadata.ctime(), metadata.ctime_nsec())),
        wusr: bit(0o200),
        rusr: bit(0o400),
        xusr: bit(0o100),
        wgrp: bit(0o020),
        rgrp: bit(0o040),
        xgrp: bit(0o010),
        woth: bit(0o002),
        roth: bit(0o004),
        xoth: bit(0o001),
        isuid: bit(0o4000),
        isgid: bit(0o2000),
        pw_name: None,
        gr_name: None,
        checksum: None,
        disk_usage_bytes: blocks.map(|blocks| blocks.saturating_mul(512)),
        blocks,
    }
}
