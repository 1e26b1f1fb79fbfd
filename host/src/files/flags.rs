//! Inode flags, as chattr and lsattr spell them.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use hostwright_proto as proto;
use nix::libc;
use rustix::fs::{IFlags, ioctl_getflags, ioctl_setflags};

use crate::failure::{Result, refuse};

/// In lsattr's order, each with the name that `stat` returns, if it has one.
const FLAGS: [(char, u32, &str); 22] = [
    ('s', 0x1, "zero"),
    ('u', 0x2, "undelete"),
    ('S', 0x8, "synchronous"),
    ('D', 0x1_0000, "dirsync"),
    ('i', 0x10, "immutable"),
    ('a', 0x20, "append"),
    ('d', 0x40, "nodump"),
    ('A', 0x80, "noatime"),
    ('c', 0x4, "compressed"),
    ('E', 0x800, "encrypted"),
    ('j', 0x4000, "journalled"),
    ('I', 0x1000, "indexed"),
    ('t', 0x8000, "notail"),
    ('T', 0x2_0000, "blockroot"),
    ('e', 0x8_0000, "extents"),
    ('C', 0x80_0000, "nocow"),
    ('x', 0x200_0000, ""),
    ('F', 0x4000_0000, ""),
    ('N', 0x1000_0000, "inline"),
    ('P', 0x2000_0000, ""),
    ('V', 0x10_0000, ""),
    ('m', 0x400, ""),
];
/// The filesystem's own business, which an exact set leaves alone.
const AUTOMATIC: &str = "eEINV";
/// Immutable and append-only, which bar every other change.
pub const LOCKS: u32 = 0x30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    clear: u32,
    set: u32,
}

impl Request {
    pub fn parse(text: &str) -> Result<Self> {
        let named = text.strip_prefix(['+', '-', '=']).unwrap_or(text);
        if let Some(unknown) = named.chars().find(|letter| FLAGS.iter().all(|flag| flag.0 != *letter)) {
            refuse!("attributes: '{unknown}' is not one of chattr's flags");
        }
        let bits = |keep: &dyn Fn(char) -> bool| FLAGS.iter().filter(|flag| keep(flag.0)).map(|flag| flag.1).sum();
        let named = bits(&|letter| named.contains(letter) && !AUTOMATIC.contains(letter));
        Ok(match text.chars().next() {
            Some('+') => Self { clear: 0, set: named },
            Some('-') => Self { clear: named, set: 0 },
            _ => Self { clear: bits(&|letter| !AUTOMATIC.contains(letter)), set: named },
        })
    }

    pub fn on(self, flags: u32) -> u32 {
        flags & !self.clear | self.set
    }
}

pub fn letters(flags: u32) -> String {
    FLAGS.iter().filter(|flag| flags & flag.1 != 0).map(|flag| flag.0).collect()
}

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Those that somebody has chosen.
pub(super) fn chosen(flags: u32) -> u32 {
    FLAGS.iter().filter(|flag| !AUTOMATIC.contains(flag.0)).fold(0, |all, flag| all | flags & flag.1)
}

pub fn get(path: &Path) -> io::Result<u32> {
    Ok(ioctl_getflags(open(path)?)?.bits())
}

pub(crate) fn set(path: &Path, flags: u32) -> io::Result<()> {
    Ok(ioctl_setflags(open(path)?, IFlags::from_bits_retain(flags))?)
}

/// What `lsattr -v` shows of a file or folder, which is nothing where the filesystem has no generation numbers.
pub fn describe(path: &Path) -> Option<proto::InodeFlags> {
    let version = generation(&open(path).ok()?)?;
    let flags = get(path).ok()?;
    let named = FLAGS.iter().filter(|flag| flags & flag.1 != 0 && !flag.2.is_empty());
    Some(proto::InodeFlags {
        version: Some(version.to_string()),
        attributes: named.map(|flag| flag.2.into()).collect(),
        attr_flags: Some(letters(flags)),
    })
}

#[allow(unsafe_code)]
fn generation(file: &File) -> Option<libc::c_ulong> {
    let mut generation: libc::c_ulong = 0;
    // SAFETY: the request writes at most one long through the pointer, and the descriptor is open.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, &raw mut generation) };
    (status == 0).then_some(generation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds_removes_or_sets() {
        for (request, expected) in [("+i", "ide"), ("-d", "e"), ("a", "ae"), ("=", "e"), ("-e", "de")] {
            assert_eq!(letters(Request::parse(request).unwrap().on(0x8_0040)), expected);
        }
        assert!(Request::parse("+q").is_err());
    }
}
