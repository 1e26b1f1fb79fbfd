//! A block device with its names and users, and the one rule for whether it may be written to.

use std::fs;
use std::path::Path;

use hostwright_core_modules::storage::device::{self, Device, RAID_MEMBER, entries};
use hostwright_core_modules::storage::mounted::block_number;
use hostwright_host::Context;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::step::Step;
use hostwright_host::text::assigned;

use super::attribute;
use super::site::Site;

/// How the labels that we choose begin.
pub(super) const OUR_LABELS: &str = "hw-";

#[derive(Debug, Default)]
pub(crate) struct Drive {
    /// As the task names it.
    pub(super) name: String,
    pub(super) device: Device,
    pub(super) number: u64,
    pub(super) label: String,
    /// The UUIDs of its contents and its partition table.
    pub(super) ids: Vec<String>,
    pub(super) serials: Vec<String>,
    /// The same on each path to one disk of a SAN.
    pub(super) wwid: Option<String>,
    /// Why it is never written to, in words that follow its name.
    pub(super) unfit: Option<&'static str>,
    pub(super) is_system: bool,
    pub(super) takes_partitions: bool,
    /// The mount points that fstab has for it.
    pub(super) listed_at: Vec<String>,
    pub(super) partitions: Vec<Partition>,
}

/// A partition as the kernel has it, in bytes.
#[derive(Debug, Default)]
pub(super) struct Partition {
    pub(super) number: u64,
    pub(super) start: u64,
    pub(super) drive: Drive,
}

impl Drive {
    /// `None` if nothing is at the path.
    pub(super) fn observe(name: &str, site: &Site, context: &Context) -> Result<Option<Self>> {
        if !name.starts_with('/') {
            refuse!("a device is named by its full path, such as /dev/disk/by-id/..., and '{name}' is not one");
        }
        let Some(device) = Device::observe(name.as_ref(), context)? else { return Ok(None) };
        let Some(number) = block_number(device.path.as_ref()) else { refuse!("{name} is not a block device") };
        let sysfs = device::sysfs(number);
        let probed = Step::new("blkid -p -o export").arg(&device.path).run(context)?.stdout;
        let tag = |name| assigned(&probed, name).map(|value| value.replace('\\', ""));
        let is_longhorns = attribute(&sysfs, "device/vendor") == "IET" && !name.starts_with("/dev/disk/");
        let mut drive = Self {
            name: name.into(),
            number,
            label: tag("LABEL").unwrap_or_default(),
            ids: device.uuids.iter().cloned().chain(tag("PTUUID")).collect(),
            serials: serials(&sysfs),
            wwid: Some(attribute(&sysfs, "device/wwid")).filter(|id| id.starts_with("naa.")),
            unfit: (attribute(&sysfs, "ro") == "1")
                .then_some("is read-only")
                .or(is_longhorns.then_some("looks like a Longhorn volume (a name under /dev/disk overrules that)")),
            is_system: site.root.is_some_and(|root| carries(&sysfs, root)),
            takes_partitions: attribute(&sysfs, "ext_range").parse().is_ok_and(|range: u32| range > 1),
            device,
            ..Self::default()
        };
        if drive.device.contents.is_empty() {
            drive.device.contents.extend(tag("TYPE"));
        }
        drive.device.table = drive.device.table.take().or(tag("PTTYPE"));
        drive.listed_at = site.points_of(number, &[("UUID", drive.device.uuid.clone()), ("LABEL", tag("LABEL"))]);
        drive.partitions = partitions(&drive.device, &sysfs, site, context)?;
        Ok(Some(drive))
    }

    pub(super) fn required(name: &str, site: &Site, context: &Context) -> Result<Self> {
        Self::observe(name, site, context)?.ok_or_else(|| missing(name).into())
    }

    /// The UUID of the array that it has a superblock of.
    pub(super) fn array(&self) -> Option<&str> {
        let is_member = self.device.contents.first().is_some_and(|content| content == RAID_MEMBER);
        self.device.uuids.first().filter(|_| is_member).map(String::as_str)
    }

    pub(super) fn with_partitions(&self) -> impl Iterator<Item = &Self> {
        self.partitions.iter().map(|partition| &partition.drive).chain([self])
    }

    /// The devices to wipe so that it is blank, or why it is not to be had. `point` is the task's own mount point.
    pub(super) fn release(&self, wipe: &[String], point: &str) -> Result<Vec<String>> {
        let name = &self.name;
        if self.is_system {
            refuse!("{name} is the system disk: it holds the root filesystem");
        }
        self.check_fit()?;
        for Self { name, device, listed_at, .. } in self.with_partitions() {
            if let Some(busy) = &device.busy {
                refuse!("{name} {busy}, so it is left as it is");
            } else if let Some(other) = listed_at.iter().find(|other| *other != point) {
                refuse!("{name} belongs at {other} according to /etc/fstab, so it is left as it is");
            }
        }
        let Some(occupant) = self.device.occupant() else { return Ok(Vec::new()) };
        // A serial number stays true after the wipe, so it must not cover what has been put there since.
        let is_in_service = |drive: &Self| !drive.listed_at.is_empty() || drive.label.starts_with(OUR_LABELS);
        let serials = if self.with_partitions().any(is_in_service) { &[][..] } else { &self.serials };
        check_named(&format!("{name} {occupant}"), &self.ids, serials, wipe)?;
        let taken = self.with_partitions().filter(|drive| drive.device.occupant().is_some());
        Ok(taken.map(|drive| drive.device.path.clone()).collect())
    }

    pub(super) fn check_fit(&self) -> Result<()> {
        self.unfit.map_or(Ok(()), |unfit| refuse!("{} {unfit}", self.name))
    }
}

pub(super) fn missing(name: &str) -> String {
    format!("the device {name} does not exist: see lsblk for those that do")
}

/// mdadm and blkid write one UUID in two ways.
pub(super) fn same_id(one: &str, other: &str) -> bool {
    let bare = |id: &str| id.trim().replace(['-', ':'], "").to_lowercase();
    !bare(one).is_empty() && bare(one) == bare(other)
}

pub(super) fn names(wipe: &[String], id: &str) -> bool {
    wipe.iter().any(|named| same_id(named, id))
}

/// Refuses, saying what was `seen`, unless `wipe` has all the UUIDs or one of the serial numbers.
pub(super) fn check_named(seen: &str, ids: &[String], serials: &[String], wipe: &[String]) -> Result<()> {
    if (!ids.is_empty() && ids.iter().all(|id| names(wipe, id))) || serials.iter().any(|serial| names(wipe, serial)) {
        return Ok(());
    }
    match if ids.is_empty() { serials.get(..1).unwrap_or_default() } else { ids } {
        [] => refuse!("{seen}, so it is left as it is. It shows no UUID for wipe to name"),
        ids => refuse!("{seen}, so it is left as it is. To destroy that, give wipe: [\"{}\"]", ids.join("\", \"")),
    }
}

fn partitions(disk: &Device, sysfs: &Path, site: &Site, context: &Context) -> Result<Vec<Partition>> {
    let mut partitions = Vec::new();
    for (number, path) in &disk.partitions {
        let (name, folder) = (path.display().to_string(), sysfs.join(path.file_name().unwrap_or_default()));
        let bytes = |name| attribute(&folder, name).parse().map_or(0, |sectors: u64| sectors.saturating_mul(512));
        // One that cannot be looked into may hold anything.
        let drive = Drive::observe(&name, site, context).ok().flatten().unwrap_or_else(|| {
            let busy = Some("cannot be looked into".into());
            let device = Device { path: name.clone(), size: bytes("size"), busy, ..Device::default() };
            Drive { name, device, ..Drive::default() }
        });
        partitions.push(Partition { number: number.unsigned_abs(), start: bytes("start"), drive });
    }
    partitions.sort_by_key(|partition| partition.number);
    Ok(partitions)
}

fn serials(sysfs: &Path) -> Vec<String> {
    let udev = fs::read_to_string(format!("/run/udev/data/b{}", attribute(sysfs, "dev"))).unwrap_or_default();
    let from_udev = ["E:ID_SERIAL_SHORT", "E:ID_SERIAL", "E:ID_WWN"].map(|name| assigned(&udev, name));
    let from_kernel = ["serial", "device/serial"].map(|name| attribute(sysfs, name));
    from_udev.into_iter().flatten().map(Into::into).chain(from_kernel).filter(|serial| !serial.is_empty()).collect()
}

/// Whether a device lies on this one, through any partitions, arrays and volumes.
fn carries(sysfs: &Path, number: u64) -> bool {
    let partitions = entries(sysfs).filter(|entry| entry.join("partition").exists());
    attribute(sysfs, "dev") == attribute(&device::sysfs(number), "dev")
        || partitions.chain(entries(&sysfs.join("holders"))).any(|above| carries(&above, number))
}
