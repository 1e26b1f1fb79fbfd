//! Every write to a disk. Those that could cost data look at the device once more first.

use std::path::Path;

use hostwright_core_modules::storage::device::{self, Device};
use hostwright_host::Context;
use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::step::Step;
use hostwright_proto as proto;

use super::listing::{Initramfs, Listing};
use super::table::NewPartition;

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
    pub(super) fn apply(&self, door: &Door) -> Result<()> {
        match self {
            Self::File(change) => return change.apply(door).map(drop),
            Self::Initramfs(image) => return image.rebuild(door),
            Self::List { path, member, .. } => {
                let Device { uuids, .. } = Device::required(member.as_ref(), door)?;
                let Some(uuid) = uuids.first() else { refuse!("{member} shows no array's UUID") };
                return Listing::observe(door)?.write(path, uuid, door);
            }
            Self::Partition(partition) => partition.add(door)?,
            Self::Announce { path, .. } if Path::new(path).exists() => return Ok(()),
            Self::Create { members, .. } => members.iter().try_for_each(|member| check_blank(member, door))?,
            Self::Format { path, .. } | Self::Add { member: path, .. } => check_blank(path, door)?,
            Self::Wipe(_) | Self::Announce { .. } | Self::Assemble(_) | Self::DropFailed(_) => {}
        }
        self.step().map(|step| step.check(door)).transpose()?;
        device::settle(door);
        match self {
            Self::Create { path, wiped, .. } => clear_new_array(path, *wiped, door),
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

    /// `subject` is the array or the filesystem that the task is about.
    pub(super) fn effect(&self, subject: Claim, context: &Context) -> Effect {
        let partition = |number: &u64, disk: &str| resource("partition", format!("{number} of {disk}"));
        let effect = match self {
            Self::File(change) => return change.effect(context),
            Self::Partition(new) => {
                return Effect::create(partition(&new.entry.number, &new.disk)).irreversible().shown_as(new.diff());
            }
            Self::List { path, diff, .. } => {
                let effect = Effect::update(claim::file(&diff.after_header)).journalled().shown_as(diff.clone());
                return effect.because(format!("mdadm.conf does not list {path} as it should"));
            }
            Self::Initramfs(image) => {
                let effect = Effect::update(claim::file(&image.path)).shown_as(image.step().diff());
                return effect.because(format!("{} is older than the list of arrays", image.path.display()));
            }
            Self::Wipe(path) => Effect::delete(resource("filesystem on", path)),
            Self::Announce { disk, number, .. } => Effect::update(partition(number, disk)),
            Self::Create { path, .. } => Effect::create(subject).because(format!("the array {path} is gone")),
            Self::Assemble(_) => Effect::update(subject).because("the array is not running"),
            Self::DropFailed(_) => Effect::update(subject),
            Self::Add { array, member } => Effect::update(subject).because(format!("{array} lacks {member}")),
            Self::Format { path, .. } => Effect::create(subject).because(format!("{path} has lost its filesystem")),
        };
        // What has been written to a disk may hold data by the time that anyone wants it gone.
        effect.irreversible().shown_as(self.step().and_then(|step| step.diff()))
    }
}

fn check_blank(path: &str, context: &Context) -> Result<()> {
    match Device::required(path.as_ref(), context)?.occupant() {
        Some(occupant) => refuse!("{path} {occupant} after all, so it is left as it is"),
        None => Ok(()),
    }
}

/// Erasing the members' superblocks leaves the old array's content in place.
fn clear_new_array(path: &str, wiped: bool, door: &Door) -> Result<()> {
    let array = Device::required(path.as_ref(), door)?;
    match array.occupant() {
        None => Ok(()),
        Some(_) if wiped => Action::Wipe(array.path).apply(door),
        Some(occupant) => refuse!(
            "the new array {path} {occupant} from an earlier use of its members. Run again to keep that, or give \
             wipe: {:?} to destroy it",
            array.uuids
        ),
    }
}
