//! `filesystem`.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::{Effect, Likelihood};
use hostwright_host::failure::{Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::program::Output;
use hostwright_host::step::{Step, spelt};
use hostwright_host::{Context, Environment, expand, words};
use hostwright_proto as proto;
use proto::Presence;
use proto::filesystem::Type;

use super::device::{self, Device};
use super::grow;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::system::tool_failure;

pub struct Observed {
    device: Option<Device>,
    /// The bytes that the filesystem could grow by, if the task asks.
    room: u64,
}

pub enum Change {
    Wipe(Step),
    Format(Step),
    SetUuid(Step),
    Grow { step: Step, room: u64 },
}

impl StateModule for proto::Filesystem {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::FilesystemResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let device = Device::observe(&expand::path(self.dev(), context.environment), context)?;
        let grows = self.resizefs() && self.state() != Presence::Absent;
        let room = match &device {
            Some(device) if grows && holds(device, self.fstype()) => grow::room(self.fstype(), device, context)?,
            _ => 0,
        };
        Ok(Observed { device, room })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (dev, fstype, absent) = (self.dev(), self.fstype(), self.state() == Presence::Absent);
        let Some(device) = &seen.device else {
            let missing = device::not_found(dev.as_ref());
            report.msg = Some(missing.msg.clone());
            return if absent { Ok(Vec::new()) } else { Err(missing) };
        };
        let wipe = || match &device.busy {
            Some(busy) => Err(format!("{dev} {busy}, so it is left as it is")),
            None => Ok(Change::Wipe(Step::new("wipefs --all").arg(&device.path))),
        };
        if absent {
            return Ok(if device.contents.is_empty() { Vec::new() } else { vec![wipe()?] });
        }
        let uuid = self.uuid.as_deref().filter(|uuid| !uuid.is_empty());
        if holds(device, fstype) {
            if self.resizefs() && seen.room == 0 {
                report.msg = Some(format!("{} filesystem is using the whole device {dev}", title(fstype)));
                return Ok(Vec::new());
            } else if self.resizefs() {
                return Ok(vec![Change::Grow { step: grow::step(fstype, device)?, room: seen.room }]);
            } else if let Some(uuid) = uuid {
                let is_set = device.uuid.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(uuid));
                return Ok(if is_set {
                    Vec::new()
                } else {
                    vec![Change::SetUuid(set_uuid(fstype, uuid)?.arg(&device.path))]
                });
            } else if !self.force() {
                return Ok(Vec::new());
            }
        }
        let mkfs = Change::Format(mkfs(fstype, &options(self)?, uuid)?.arg(&device.path));
        match device.occupant() {
            None => Ok(vec![mkfs]),
            Some(occupant) if device.busy.is_none() && !self.force() => {
                refuse!("{dev} {occupant}, so it is not formatted as {}: force=true would destroy that", name(fstype))
            }
            Some(_) => Ok(vec![wipe()?, mkfs]),
        }
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let claim = resource("filesystem on", self.dev());
        let (effect, step) = match change {
            Change::Wipe(step) => (Effect::delete(claim), step),
            Change::Format(step) => (Effect::create(claim).irreversible().becomes("fstype", name(self.fstype())), step),
            Change::SetUuid(step) => (Effect::update(claim).becomes("uuid", self.uuid()), step),
            // A tail that is too short for the filesystem's bookkeeping stays unused.
            Change::Grow { step, .. } => (Effect::update(claim).with_likelihood(Likelihood::Likely), step),
        };
        let what = if matches!(change, Change::Grow { .. }) { "does not fill its device" } else { "is not as wanted" };
        vec![effect.because(format!("the filesystem on {} {what}", self.dev())).shown_as(step.diff())]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Wipe(step) | Change::Format(step) | Change::SetUuid(step) => {
                // Nothing is wiped for a filesystem that the host has no tool to make.
                if self.state() != Presence::Absent && self.force() {
                    mkfs(self.fstype(), &[], None)?.program(door)?;
                }
                step.check(door)?;
                device::settle(door);
            }
            Change::Grow { step, .. } => report.msg = Some(step.check(door)?),
        }
        Ok(())
    }

    fn describe_failure(output: &Output, returns: &mut Self::Returns) {
        returns.failure = tool_failure::returned(output);
    }

    fn took_effect(&self, change: &Change, context: &Context, _: &Report<Self::Returns>) -> bool {
        let Change::Grow { room, .. } = change else { return true };
        !self.observe(context).is_ok_and(|now| now.room == *room)
    }

    /// No other task may take the device for blank meanwhile.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        Lock::on_argument(self.dev(), context)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("filesystem on", self.dev())]
    }
}

impl Healable for proto::Filesystem {
    fn healing(&self) -> Healing {
        super::WATCHED
    }
}

fn name(fstype: Type) -> String {
    spelt(fstype.as_str_name())
}

fn title(fstype: Type) -> String {
    let name = name(fstype);
    let capitals = if matches!(fstype, Type::Lvm | Type::Xfs | Type::Vfat) { name.len() } else { 1 };
    name[..capitals].to_uppercase() + &name[capitals..]
}

fn holds(device: &Device, fstype: Type) -> bool {
    match fstype {
        Type::Lvm => device.contents == ["LVM2_member"],
        Type::Ext4dev => device.contents == ["ext4"] || device.contents == ["ext4dev"],
        _ => device.contents == [name(fstype)],
    }
}

/// For mkfs. Only GFS2 takes the label.
fn options(task: &proto::Filesystem) -> Result<Vec<String>> {
    let mut options = words::split(task.opts())?;
    if task.fstype() == Type::Gfs2 && !task.label().is_empty() && !options.iter().any(|own| own.starts_with("-t")) {
        options.extend(["-t".into(), task.label().into()]);
    }
    Ok(options)
}

/// No tool is told to force anything: its own look at the device is a second guard.
fn mkfs(fstype: Type, opts: &[String], uuid: Option<&str>) -> Result<Step> {
    let step = match fstype {
        Type::Ufs | Type::Unspecified => refuse!("fstype {} cannot be made on Linux", name(fstype)),
        Type::Ext4dev => Step::new("mkfs.ext4"),
        Type::Lvm => Step::new("lvm pvcreate"),
        Type::Swap => Step::new("mkswap"),
        Type::Reiserfs => Step::new("mkfs.reiserfs -q"),
        // It would ask before it formats even a blank device.
        Type::Gfs2 => Step::new("mkfs.gfs2 -O"),
        Type::Ocfs2 => Step::new("mkfs.ocfs2 -x"),
        _ => Step::new(&format!("mkfs.{}", name(fstype))),
    };
    let step = step.args(opts);
    let has_own = |opt: &String| opt.starts_with("-U") || opt.starts_with("--uuid") || opt.contains("uuid=");
    let Some(uuid) = uuid.filter(|_| !opts.iter().any(has_own)) else { return Ok(step) };
    Ok(match fstype {
        Type::Ext2 | Type::Ext3 | Type::Ext4 | Type::Ext4dev | Type::Bcachefs | Type::Gfs2 => step.args(["-U", uuid]),
        Type::Xfs => step.arg("-m").arg(format!("uuid={uuid}")),
        Type::Lvm => step.args(["--uuid", uuid, "--norestorefile"]),
        _ => refuse!("uuid cannot be set for {}: pass its mkfs option in opts", name(fstype)),
    })
}

fn set_uuid(fstype: Type, uuid: &str) -> Result<Step> {
    Ok(match fstype {
        Type::Ext2 | Type::Ext3 | Type::Ext4 | Type::Ext4dev => Step::new("tune2fs -U").arg(uuid),
        Type::Gfs2 => Step::new("tunegfs2 -U").arg(uuid),
        Type::Xfs => Step::new("xfs_admin -U").arg(uuid),
        Type::Lvm => Step::new("lvm pvchange --uuid"),
        _ => refuse!("the uuid of an existing {} filesystem cannot be changed", name(fstype)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_only_what_is_blank_or_forced() {
        let plan = |contents: &[&str], table: Option<&str>, busy: Option<&str>, force| {
            let device = Device {
                path: "/dev/x".into(),
                contents: contents.iter().map(|kind| kind.to_string()).collect(),
                table: table.map(Into::into),
                busy: busy.map(Into::into),
                ..Default::default()
            };
            let task = proto::Filesystem { fstype: Some(Type::Xfs.into()), force: Some(force), ..Default::default() };
            let changes = task.decide(&Observed { device: Some(device), room: 0 }, &mut Report::default()).ok()?;
            Some(
                changes
                    .iter()
                    .map(
                        |(Change::Wipe(step)
                         | Change::Format(step)
                         | Change::SetUuid(step)
                         | Change::Grow { step, .. })| step.line(),
                    )
                    .collect::<Vec<_>>()
                    .join("; "),
            )
        };
        assert_eq!(plan(&[], None, None, false).unwrap(), "mkfs.xfs /dev/x");
        assert_eq!(plan(&["xfs"], None, Some("is mounted"), false).unwrap(), "");
        assert_eq!(plan(&["ext4"], None, None, true).unwrap(), "wipefs --all /dev/x; mkfs.xfs /dev/x");
        assert_eq!(plan(&[], Some("gpt"), None, false), None);
        assert_eq!(plan(&["linux_raid_member", "xfs"], None, None, false), None);
        assert_eq!(plan(&[], None, Some("is in use"), true), None);
    }
}
