//! Every write to a disk. Those that could cost data look at the device once more first.

use std::path::Path;

use hostwright_proto as proto;

use super::listing::{Initramfs, Listing};
use super::table::NewPartition;
use crate::Context;
use crate::failure::{Result, refuse};
use crate::files::change::Change;
use crate::host::step::Step;
use crate::storage::device::{self, Device};

#[derive(Debug)]
pub(crate) enum Action {
    /// Erases the signatures of what the task has named.
    Wipe(String),
    Partition(NewPartition),
    /// Tells the kernel of one partition, unless udev has done so.
    Announce {
        disk: String,
        number: u64,
        path: String,
    },
    /// `wiped` lets what shows through from the members' former array go too.
    Create {
        step: Step,
        path: String,
        members: Vec<String>,
        wiped: bool,
    },
    /// Takes the members that have failed or are gone out of an array.
    DropFailed(String),
    Add {
        array: String,
        member: String,
    },
    /// Starts or stops an array.
    Assemble(Step),
    /// Lists the array that `member` is in. `diff` cannot have a new array's UUID.
    List {
        path: String,
        member: String,
        diff: proto::Diff,
    },
    File(Box<Change>),
    Initramfs(Initramfs),
    Format {
        step: Step,
        path: String,
    },
}

impl Action {
    pub(super) fn apply(&self, context: &Context) -> Result<()> {
        match self {
            Self::File(change) => return change.apply(context).map(drop),
            Self::Initramfs(image) => return image.rebuild(context),
            Self::List { path, member, .. } => {
                let Device { uuids, .. } = Device::required(member.as_ref(), context)?;
                let Some(uuid) = uuids.first() else { refuse!("{member} shows no array's UUID") };
                return Listing::observe(context)?.write(path, uuid, context);
            }
            Self::Partition(partition) => partition.add(context)?,
            Self::Announce { path, .. } if Path::new(path).exists() => return Ok(()),
            Self::Create { members, .. } => members.iter().try_for_each(|member| check_blank(member, context))?,
            Self::Format { path, .. } | Self::Add { member: path, .. } => check_blank(path, context)?,
            Self::Wipe(_) | Self::Announce { .. } | Self::Assemble(_) | Self::DropFailed(_) => {}
        }
        self.step().map(|step| step.check(context)).transpose()?;
        device::settle(context);
        match self {
            Self::Create { path, wiped, .. } => clear_new_array(path, *wiped, context),
            _ => Ok(()),
        }
    }

    fn step(&self) -> Option<Step> {
        match self {
            Self::Wipe(path) => Some(Step::new("wipefs --all").arg(path)),
            Self::Announce { disk, number, .. } => {
                Some(Step::new("partx --add --nr").args([&number.to_string(), disk]))
            }
            Self::DropFailed(array) => Some(Step::new("mdadm --manage").args([array, "--remove", "failed"])),
            Self::Add { array, member } => Some(Step::new("mdadm --manage").args([array, "--add", member])),
            Self::Create { step, .. } | Self::Assemble(step) | Self::Format { step, .. } => Some(step.clone()),
            Self::Partition(_) | Self::List { .. } | Self::File(_) | Self::Initramfs(_) => None,
        }
    }

    pub(super) fn diff(&self, context: &Context) -> Option<proto::Diff> {
        match self {
            Self::Partition(partition) => Some(partition.diff()),
            Self::List { diff, .. } => Some(diff.clone()),
            Self::File(change) => Some(change.diff(context)),
            Self::Initramfs(image) => image.step().diff(),
            _ => self.step()?.diff(),
        }
    }

    pub(super) fn drift(&self) -> Option<String> {
        Some(match self {
            Self::Create { path, .. } => format!("the array {path} is gone"),
            Self::Assemble(_) => "the array is not running".into(),
            Self::List { path, .. } => format!("mdadm.conf does not list {path} as it should"),
            Self::File(change) => change.drift(),
            Self::Initramfs(image) => format!("{} is older than the list of arrays", image.path.display()),
            Self::Format { path, .. } => format!("{path} has lost its filesystem"),
            Self::Add { array, member } => format!("{array} lacks {member}"),
            Self::Wipe(_) | Self::Partition(_) | Self::Announce { .. } | Self::DropFailed(_) => return None,
        })
    }
}

fn check_blank(path: &str, context: &Context) -> Result<()> {
    match Device::required(path.as_ref(), context)?.occupant() {
        Some(occupant) => refuse!("{path} {occupant} after all, so it is left as it is"),
        None => Ok(()),
    }
}

/// Erasing the members' superblocks leaves the old array's content in place.
fn clear_new_array(path: &str, wiped: bool, context: &Context) -> Result<()> {
    let array = Device::required(path.as_ref(), context)?;
    match array.occupant() {
        None => Ok(()),
        Some(_) if wiped => Action::Wipe(array.path).apply(context),
        Some(occupant) => refuse!(
            "the new array {path} {occupant} from an earlier use of its members. Run again to keep that, or give \
             wipe: {:?} to destroy it",
            array.uuids
        ),
    }
}
