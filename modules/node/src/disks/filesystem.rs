//! The part that formats a device or an array.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::storage::WATCHED;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::step::{self, Step};
use hostwright_host::{Context, Environment, words};
use hostwright_proto as proto;
use proto::volume::Type;
use proto::volume_filesystem::Place;

use super::action::Action;
use super::drive::{self, Drive, OUR_LABELS};
use super::site::{self, Site};
use super::{MIB, array, short_hash};
use crate::Nodes;
use crate::packages::Need;

/// What gets the filesystem.
pub(crate) enum Target {
    Present(Box<Drive>),
    /// An array that an earlier part makes.
    Planned {
        path: String,
        size: u64,
    },
}

impl Target {
    pub(super) fn drive(&self) -> Option<&Drive> {
        if let Self::Present(drive) = self { Some(drive) } else { None }
    }

    pub(super) fn path(&self) -> &str {
        match self {
            Self::Present(drive) => &drive.device.path,
            Self::Planned { path, .. } => path,
        }
    }
}

/// The part for a volume, but for its place.
pub(super) fn part(volume: Option<&proto::Volume>, context: &Context) -> Result<proto::VolumeFilesystem> {
    let volume = volume.cloned().unwrap_or_default();
    let site = Site::observe(&volume, context)?;
    let volume = proto::Volume { mountpoint: Some(site.point.clone()), ..volume };
    Ok(proto::VolumeFilesystem { volume: Some(volume), known: site.known(context), ..Default::default() })
}

pub(super) fn volume(part: &proto::VolumeFilesystem) -> proto::Volume {
    part.volume.clone().unwrap_or_default()
}

pub(super) fn need(part: &proto::VolumeFilesystem) -> Need {
    match volume(part).fstype() {
        Type::Ext4 => Need { program: "mkfs.ext4", deb: "e2fsprogs", rpm: "e2fsprogs" },
        Type::Xfs | Type::Unspecified => Need { program: "mkfs.xfs", deb: "xfsprogs", rpm: "xfsprogs" },
    }
}

pub(super) fn fstype(volume: &proto::Volume) -> &'static str {
    if volume.fstype() == Type::Ext4 { "ext4" } else { "xfs" }
}

impl StateModule<Nodes> for proto::VolumeFilesystem {
    type Observed = (Site, Target);
    type Change = Action;
    type Returns = proto::PartResult;

    fn observe(&self, context: &Context) -> Result<Self::Observed> {
        let site = Site::observe(&volume(self), context)?;
        let target = match &self.place {
            Some(Place::Device(name)) => Target::Present(Drive::required(name, &site, context)?.into()),
            Some(Place::Array(layout)) => array::target(layout, &volume(self), context)?,
            None => refuse!("the filesystem has no device"),
        };
        Ok((site, target))
    }

    fn decide(&self, (site, target): &Self::Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Action>> {
        let (volume, path) = (volume(self), target.path());
        let (fstype, label) = (fstype(&volume), label(&volume)?);
        let step = mkfs(&volume, &label)?.arg(path);
        let (name, size) = match target {
            Target::Present(drive) => (drive.name.as_str(), drive.device.size),
            Target::Planned { size, .. } => (path, *size),
        };
        let replaced = site.check_free_for(name, target.drive())?;
        let wipes = match target.drive() {
            Some(drive) if keeps(self, drive, site, &label)? => {
                report.warnings.extend(replaced);
                return Ok(Vec::new());
            }
            Some(drive) => drive.release(&volume.wipe, &site.point).map_err(|mut refusal| {
                if drive.device.contents == [fstype] && drive.device.busy.is_none() && drive.listed_at.is_empty() {
                    refusal.msg += ". To mount it, give adopt: true";
                }
                refusal
            })?,
            None => Vec::new(),
        };
        // An array's wipe is done by now, and has left it blank on purpose.
        let is_wiped = !wipes.is_empty() || (matches!(self.place, Some(Place::Array(_))) && !volume.wipe.is_empty());
        if !is_wiped {
            site.check_nothing_is_lost(name, &volume.wipe)?;
        }
        report.warnings.extend(replaced);
        // xfsprogs has had this floor since 5.19.
        let least = if fstype == "xfs" { 300 } else { 16 };
        if size < least * MIB {
            refuse!("{name} has {} MiB, and {fstype} needs {least}", size / MIB);
        }
        Ok(wipes.into_iter().map(Action::Wipe).chain([Action::Format { step, path: path.into() }]).collect())
    }

    fn effects(&self, action: &Action, (_, target): &Self::Observed, context: &Context) -> Vec<Effect> {
        vec![action.effect(resource("filesystem on", target.path()), context)]
    }

    fn apply(&self, action: &Action, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        action.apply(door)
    }

    /// No other task may take the device for blank meanwhile.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        let mut locks = Lock::on_claims(self.claims(context.environment), context);
        if let Some(Place::Device(name)) = &self.place {
            locks.extend(Lock::on_argument(name, context));
        }
        locks
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        match &self.place {
            Some(Place::Device(name)) => vec![resource("filesystem on", name)],
            _ => vec![resource("filesystem for", volume(self).mountpoint())],
        }
    }
}

impl Healable<Nodes> for proto::VolumeFilesystem {
    fn healing(&self) -> Healing {
        WATCHED
    }

    fn is_plainly_right(&self) -> bool {
        self.known.as_ref().and_then(site::by_udev).is_some()
    }
}

/// Whether the device has the task's filesystem already.
fn keeps(part: &proto::VolumeFilesystem, drive: &Drive, site: &Site, label: &str) -> Result<bool> {
    let (volume, Drive { name, device, .. }) = (volume(part), drive);
    let (fstype, point, is_mounted) = (fstype(&volume), &site.point, site.is_mounted_from(drive));
    let is_doomed = !is_mounted && device.uuid.as_ref().is_some_and(|uuid| drive::names(&volume.wipe, uuid));
    if is_mounted && device.contents != [fstype] {
        refuse!("{name} is mounted at {point} and holds {}, not {fstype}", device.contents.join(" and "));
    } else if device.contents != [fstype] || !device.partitions.is_empty() || is_doomed {
        return Ok(false);
    }
    // A container may still have it mounted while its own mount point does not.
    let is_at_home = site.is_home_of(drive) && (device.busy.is_none() || device.mount_point.is_some());
    let is_unused = device.busy.is_none() && drive.listed_at.is_empty() && drive.unfit.is_none();
    let is_kept = is_at_home || (is_unused && (part.adopt || drive.label == label));
    if is_kept && device.uuid.is_none() {
        refuse!("{name} holds {fstype}, but no probe shows its UUID, so it is left as it is: try wipefs {name}");
    }
    Ok(is_kept)
}

/// A run that was cut off after `mkfs` leaves nothing else to know the filesystem by.
fn label(volume: &proto::Volume) -> Result<String> {
    let longest = if volume.fstype() == Type::Ext4 { 16 } else { 12 };
    match &volume.label {
        None => Ok(format!("{OUR_LABELS}{}", short_hash(volume.mountpoint(), 4))),
        Some(label) if label.len() <= longest && label.is_ascii() => Ok(step::name("label", label)?.into()),
        Some(label) => refuse!("label has room for {longest} ASCII characters, and '{label}' does not fit"),
    }
}

/// It is never told to force anything, so that its own look at the device is a second guard.
fn mkfs(volume: &proto::Volume, label: &str) -> Result<Step> {
    let options = words::split(volume.mkfs_opts())?;
    if let Some(own) = options.iter().find(|option| ["-f", "-F"].contains(&option.as_str()) || option.starts_with("-L"))
    {
        refuse!("mkfs_opts cannot have {own}: there are the arguments wipe and label for that");
    }
    if volume.opts().contains(char::is_whitespace) {
        refuse!("opts has commas between its options, and no spaces");
    }
    Ok(Step::new(&format!("mkfs.{} -q -L", fstype(volume))).arg(label).args(options))
}
