//! A mount point, and what fstab says of it.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use hostwright_core_modules::storage::device::Device;
use hostwright_core_modules::storage::fstab;
use hostwright_core_modules::storage::mounted::{Mounted, block_number};
use hostwright_host::Context;
use hostwright_host::config_file::ConfigFile;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::node;
use hostwright_proto as proto;

use super::drive::{self, Drive};

const MOVED: &str = "If the disks have traded names, use those under /dev/disk/by-id";

#[derive(Debug, Default)]
pub(crate) struct Site {
    pub(super) point: String,
    /// The source of what is mounted there, and its device.
    pub(super) mounted: Option<(String, Option<u64>)>,
    /// A file that a mount would hide.
    pub(super) stray: Option<String>,
    /// The device of the root filesystem.
    pub(super) root: Option<u64>,
    pub(super) lines: Vec<Line>,
}

#[derive(Debug)]
pub(super) struct Line {
    pub(super) source: String,
    pub(super) point: String,
    /// The device that the source leads to now.
    pub(super) number: Option<u64>,
}

impl Site {
    pub(super) fn observe(volume: &proto::Volume, context: &Context) -> Result<Self> {
        let point = point(volume)?;
        let real = node::resolve(point.as_ref());
        let mounted = Mounted::at(&real)?;
        let stray = match fs::read_dir(&real) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            files => files.cannot("mount on", &point)?.flatten().next().filter(|_| mounted.is_none()),
        };
        let line = |[source, point, ..]: fstab::Entry| Line {
            number: block_number(fstab::source_path(&source).as_ref()),
            point: tidy(&point),
            source,
        };
        let fstab = ConfigFile::observe("/etc/fstab", None, context)?;
        Ok(Self {
            point,
            mounted: mounted.map(|mounted| (mounted.source.clone(), mounted.device())),
            stray: stray.map(|file| file.file_name().to_string_lossy().into_owned()),
            root: Mounted::at("/".as_ref())?.and_then(|root| root.device()),
            lines: fstab.text().lines().filter_map(fstab::parse).map(|(entry, _)| line(entry)).collect(),
        })
    }

    /// Where fstab mounts a device. Without udev, only its tags can tell.
    pub(super) fn points_of(&self, number: u64, tags: &[(&str, Option<String>)]) -> Vec<String> {
        let is_tagged = |source: &str| {
            let Some((tag, value)) = source.split_once('=') else { return false };
            tags.iter().any(|(own, given)| *own == tag && given.as_deref() == Some(value.trim_matches('"')))
        };
        let lines = self.lines.iter().filter(|line| line.number == Some(number) || is_tagged(&line.source));
        lines.map(|line| line.point.clone()).collect()
    }

    pub(super) fn is_mounted_from(&self, drive: &Drive) -> bool {
        self.mounted.as_ref().is_some_and(|(_, number)| *number == Some(drive.number))
    }

    /// Whether the device is mounted here, or meant to be.
    pub(super) fn is_home_of(&self, drive: &Drive) -> bool {
        self.is_mounted_from(drive) || drive.listed_at.contains(&self.point)
    }

    /// Refuses a mount point that is not free for the device, which is `None` until it is made. Gives a warning if
    /// fstab has a line for one that is gone.
    pub(super) fn check_free_for(&self, name: &str, drive: Option<&Drive>) -> Result<Option<String>> {
        if !drive.is_some_and(|drive| self.is_mounted_from(drive)) {
            self.check_not_in_use(name)?;
        }
        let (point, is_home) = (&self.point, drive.is_some_and(|drive| self.is_home_of(drive)));
        let Some(Line { source, number, .. }) = self.lines.iter().find(|line| line.point == *point && !is_home) else {
            return Ok(None);
        };
        if number.is_some() || !fstab::source_path(source).starts_with("/dev/") {
            refuse!("/etc/fstab mounts {source} at {point}, and that is not {name}. {MOVED}");
        }
        Ok(Some(format!("{source}, which /etc/fstab has at {point}, was not found: {name} takes its place")))
    }

    /// A filesystem whose first blocks are damaged looks like a blank disk, and only fstab remembers it.
    pub(super) fn check_nothing_is_lost(&self, name: &str, wipe: &[String]) -> Result<()> {
        let Some(Line { source, point, .. }) = self.lines.iter().find(|line| line.point == self.point) else {
            return Ok(());
        };
        let uuid = source.strip_prefix("UUID=").map(|uuid| uuid.trim_matches('"'));
        if uuid.is_some_and(|uuid| drive::names(wipe, uuid)) {
            return Ok(());
        }
        let or_wipe = uuid.map(|uuid| format!(" or give wipe: [\"{uuid}\"]")).unwrap_or_default();
        refuse!(
            "/etc/fstab mounts {source} at {point}, and {name} is blank: it is a new disk, or has lost its filesystem, \
             which a repair may bring back. To format it, remove that line{or_wipe}"
        )
    }

    pub(super) fn check_not_in_use(&self, name: &str) -> Result<()> {
        let point = &self.point;
        match (&self.mounted, &self.stray) {
            (Some((source, _)), _) => refuse!("{source} is mounted at {point}, and not {name}. {MOVED}"),
            (_, Some(file)) => refuse!("{point} has files in it, such as '{file}', which a mount would hide"),
            _ => Ok(()),
        }
    }

    /// The filesystem that is mounted here.
    pub(super) fn known(&self, context: &Context) -> Option<proto::MountedFilesystem> {
        let (source, _) = self.mounted.as_ref().filter(|(_, number)| number.is_some())?;
        let Device { uuid, path, .. } = Device::observe(source.as_ref(), context).ok()??;
        Some(proto::MountedFilesystem { uuid: uuid?, device: path })
    }
}

/// The device that has the filesystem now.
pub(super) fn locate(known: &proto::MountedFilesystem, context: &Context) -> Option<Device> {
    let places = [known.device.clone(), format!("/dev/disk/by-uuid/{}", known.uuid)];
    let mut devices = places.iter().filter_map(|place| Device::observe(place.as_ref(), context).ok()?);
    // A mirror's member can show the array's filesystem too.
    devices.find(|device| device.uuid.as_ref() == Some(&known.uuid) && device.contents.len() == 1)
}

/// As [`locate`], going by udev alone. It starts no program.
pub(super) fn by_udev(known: &proto::MountedFilesystem) -> Option<u64> {
    block_number(format!("/dev/disk/by-uuid/{}", known.uuid).as_ref())
}

fn point(volume: &proto::Volume) -> Result<String> {
    let (given, point) = (volume.mountpoint(), tidy(volume.mountpoint()));
    let is_odd = given.contains(|c: char| c.is_control() || c == '$') || given.split('/').any(|part| part == "..");
    if !given.starts_with('/') || point == "/" || is_odd {
        refuse!("mountpoint must be the full path of a folder other than /, with no '..' or '$', and '{given}' is not");
    }
    Ok(point)
}

fn tidy(path: &str) -> String {
    Path::new(path).components().collect::<std::path::PathBuf>().display().to_string()
}
