//! What a device holds and who uses it. It is blank only if it can be read and every source agrees.

use std::fs::{self, File, OpenOptions};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use hostwright_host::Context;
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::step::Step;

use super::fstab::unescape;
use super::mounted::{Mounted, block_number};
use crate::system::read_or_empty;

/// Where the commonest contents have their magic: a second opinion, for when the probe says nothing.
/// These are the very bytes that `wipefs` erases.
const MAGIC: [(&str, usize, &[u8]); 7] = [
    (RAID_MEMBER, 4096, b"\xfc\x4e\x2b\xa9"),
    ("xfs", 0, b"XFSB"),
    ("crypto_LUKS", 0, b"LUKS\xba\xbe"),
    ("LVM2_member", 536, b"LVM2 001"),
    ("swap", 4086, b"SWAPSPACE2"),
    ("btrfs", 65_600, b"_BHRfS_M"),
    (EXT, 1080, b"\x53\xef"),
];
const EXT: &str = "an ext filesystem";
const HEAD: u64 = 68 << 10;
pub const RAID_MEMBER: &str = "linux_raid_member";

#[derive(Debug, Default)]
pub struct Device {
    /// With no link in it.
    pub path: String,
    pub size: u64,
    /// The filesystems and the like on it, by blkid's names. A container, such as a RAID member, comes first.
    pub contents: Vec<String>,
    pub uuid: Option<String>,
    /// The UUIDs of all the contents that have one, in the same order.
    pub uuids: Vec<String>,
    pub table: Option<String>,
    pub mount_point: Option<PathBuf>,
    /// How it is in use, in words that follow its name.
    pub busy: Option<String>,
    /// The kernel's partitions of it, by number.
    pub partitions: Vec<(i64, PathBuf)>,
}

impl Device {
    /// `None` if nothing is at the path.
    pub fn observe(path: &Path, context: &Context) -> Result<Option<Self>> {
        if !path.exists() {
            settle(context);
        }
        let path = match path.canonicalize() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            real => real.cannot("look at", path)?,
        };
        let number = block_number(&path);
        if number.is_none() && !path.is_file() {
            refuse!("{} is neither a block device nor an image file", path.display());
        }
        let by_magic = magic_at(&path, 0)?;
        let size = File::open(&path).and_then(|mut file| file.seek(SeekFrom::End(0)));
        let mut device =
            Self { size: size.cannot("read", &path)?, path: path.display().to_string(), ..Self::default() };
        device.note_signatures(
            &Step::new("wipefs --noheadings --output USAGE,TYPE,UUID").arg(&device.path).check(context)?,
        );
        if device.contents.is_empty() {
            device.contents = by_magic;
        }
        device.note_users(number)?;
        Ok(Some(device))
    }

    pub fn required(path: &Path, context: &Context) -> Result<Self> {
        Self::observe(path, context)?.ok_or_else(|| not_found(path))
    }

    fn note_signatures(&mut self, listing: &str) {
        for line in listing.lines() {
            let mut words = line.split_whitespace();
            let (Some(usage), Some(kind)) = (words.next(), words.next()) else { continue };
            match usage {
                "partition-table" => drop(self.table.get_or_insert_with(|| kind.into())),
                _ if self.contents.iter().any(|known| known == kind) => {}
                "raid" | "crypto" => {
                    self.contents.insert(0, kind.into());
                    self.uuids.splice(..0, words.next().map(Into::into));
                }
                _ => {
                    self.contents.push(kind.into());
                    self.uuid = words.next().map(Into::into);
                    self.uuids.extend(self.uuid.clone());
                }
            }
        }
    }

    fn note_users(&mut self, number: Option<u64>) -> Result<()> {
        let swaps = read_or_empty("/proc/swaps")?;
        if swaps.lines().filter_map(|line| line.split_whitespace().next()).any(|swap| unescape(swap) == self.path) {
            self.busy = Some("is in use as swap".into());
        }
        let Some(number) = number else {
            let backs = |entry: &PathBuf| {
                fs::read_to_string(entry.join("loop/backing_file")).is_ok_and(|file| file.trim_end() == self.path)
            };
            if let Some(attached) = entries(Path::new("/sys/block")).find(backs) {
                self.busy = Some(format!("is attached as {}", node(&attached).display()));
            }
            return Ok(());
        };
        let sysfs = sysfs(number);
        let numbered = |entry: PathBuf| {
            Some((fs::read_to_string(entry.join("partition")).ok()?.trim().parse().ok()?, node(&entry)))
        };
        self.partitions = entries(&sysfs).filter_map(numbered).collect();
        if let Some(holder) = entries(&sysfs.join("holders")).next() {
            self.busy = Some(format!("is in use by {}", node(&holder).display()));
        }
        if let Some(mount) = Mounted::all()?.into_iter().find(|mount| mount.device() == Some(number)) {
            self.busy = Some(format!("is mounted at {}", mount.point.display()));
            self.mount_point = Some(mount.point);
            // The kernel knows best which of several signatures is the live one.
            if self.contents.len() != 1 || self.contents == [EXT] {
                self.contents = vec![mount.fstype];
            }
        }
        // This sees users in other mount namespaces too. It is kept for devices that seem blank, since for its
        // moment it would make somebody's mount fail.
        if self.occupant().is_none() {
            let claimed = OpenOptions::new().read(true).custom_flags(nix::libc::O_EXCL).open(&self.path);
            self.busy = claimed.is_err().then(|| "is in use".into());
        }
        Ok(())
    }

    /// Why it is not blank, in words that follow its name.
    pub fn occupant(&self) -> Option<String> {
        let holds = (!self.contents.is_empty()).then(|| format!("holds {}", self.contents.join(" and ")));
        let table = self.table.as_ref().map(|table| format!("has a partition table ({table})"));
        let partitions = (!self.partitions.is_empty()).then(|| "has partitions".into());
        self.busy.clone().or(holds).or(table).or(partitions)
    }
}

/// The contents whose magic lies at an offset of a device.
pub fn magic_at(path: &Path, offset: u64) -> Result<Vec<String>> {
    let mut head = Vec::new();
    let mut file = File::open(path).cannot("read", path)?;
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(HEAD).read_to_end(&mut head)).cannot("read", path)?;
    let has = |at: usize, bytes: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(bytes));
    // Two bytes also turn up by chance, so ext's revision has to agree.
    let found = MAGIC.iter().filter(|(name, at, magic)| has(*at, magic) && (*name != EXT || has(1100, &[1, 0, 0, 0])));
    Ok(found.map(|(name, ..)| (*name).to_owned()).collect())
}

pub fn sysfs(number: u64) -> PathBuf {
    format!("/sys/dev/block/{}:{}", rustix::fs::major(number), rustix::fs::minor(number)).into()
}

pub(crate) fn not_found(path: &Path) -> Failure {
    Failure::missing(format!("Device {} not found.", path.display()))
}

/// Waits for udev to make the nodes and links of what has just changed.
pub fn settle(context: &Context) {
    if Path::new("/run/udev/control").exists() {
        // A queue that is stuck on another device must not fail this task.
        let _ = Step::new("udevadm settle --timeout=30").run(context);
    }
}

pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The node for a folder of `/sys`, where `!` stands for `/`.
pub fn node(entry: &Path) -> PathBuf {
    Path::new("/dev").join(entry.file_name().unwrap_or_default().to_string_lossy().replace('!', "/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_signature_is_an_occupant() {
        for (listing, occupant) in [
            ("", None),
            (
                "partition-table gpt \npartition-table gpt \npartition-table PMBR \n",
                Some("has a partition table (gpt)"),
            ),
            ("filesystem vfat 1A2B-3C4D\nfilesystem vfat 1A2B-3C4D\n", Some("holds vfat")),
            ("filesystem xfs 01\nraid linux_raid_member 02\n", Some("holds linux_raid_member and xfs")),
        ] {
            let mut device = Device::default();
            device.note_signatures(listing);
            assert_eq!(device.occupant().as_deref(), occupant);
        }
    }
}
