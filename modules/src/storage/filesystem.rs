//! `filesystem`.

use hostwright_proto as proto;
use proto::Presence;
use proto::filesystem::Type;

use super::device::{self, Device};
use super::grow;
use crate::driver::{Claim, Module, Report, resource};
use crate::failure::{Result, refuse};
use crate::host::step::{Step, spelt};
use crate::host::{expand, words};
use crate::locks::Lock;
use crate::{Context, Environment, Healing};

pub(crate) struct Observed {
    device: Option<Device>,
    /// The bytes that the filesystem could grow by, if the task asks.
    room: u64,
}

pub(crate) enum Change {
    Run(Step),
    Grow(Step),
}

impl Module for proto::Filesystem {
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
            None => Ok(Change::Run(Step::new("wipefs --all").arg(&device.path))),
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
                return Ok(vec![Change::Grow(grow::step(fstype, device)?)]);
            } else if let Some(uuid) = uuid {
                let is_set = device.uuid.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(uuid));
                return Ok(if is_set {
                    Vec::new()
                } else {
                    vec![Change::Run(set_uuid(fstype, uuid)?.arg(&device.path))]
                });
            } else if !self.force() {
                return Ok(Vec::new());
            }
        }
        let mkfs = Change::Run(mkfs(fstype, &words::split(self.opts())?, uuid)?.arg(&device.path));
        match device.occupant() {
            None => Ok(vec![mkfs]),
            Some(occupant) if device.busy.is_none() && !self.force() => {
                refuse!("{dev} {occupant}, so it is not formatted as {}: force=true would destroy that", name(fstype))
            }
            Some(_) => Ok(vec![wipe()?, mkfs]),
        }
    }

    fn apply(&self, change: &Change, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Run(step) => {
                // Nothing is wiped for a filesystem that the host has no tool to make.
                if self.state() != Presence::Absent && self.force() {
                    mkfs(self.fstype(), &[], None)?.program(context)?;
                }
                step.check(context)?;
                device::settle(context);
            }
            Change::Grow(step) => {
                let before = self.observe(context)?.room;
                report.msg = Some(step.check(context)?);
                // A tail that is too short for the filesystem's bookkeeping stays unused.
                report.changed = self.observe(context)?.room != before;
            }
        }
        Ok(())
    }

    fn diff(&self, (Change::Run(step) | Change::Grow(step)): &Change, _: &Context) -> Option<proto::Diff> {
        step.diff()
    }

    fn drift(&self, change: &Change) -> Option<String> {
        let what = if matches!(change, Change::Grow(_)) { "does not fill its device" } else { "is not as pinned" };
        Some(format!("the filesystem on {} {what}", self.dev()))
    }

    fn healing(&self) -> Healing {
        super::WATCHED
    }

    /// No other task may take the device for blank meanwhile.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        Lock::on_argument(self.dev(), context)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("filesystem on", self.dev())]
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

/// No tool is told to force anything: its own look at the device is a second guard.
fn mkfs(fstype: Type, opts: &[String], uuid: Option<&str>) -> Result<Step> {
    let step = match fstype {
        Type::Ufs | Type::Unspecified => refuse!("fstype {} cannot be made on Linux", name(fstype)),
        Type::Ext4dev => Step::new("mkfs.ext4"),
        Type::Lvm => Step::new("lvm pvcreate"),
        Type::Swap => Step::new("mkswap"),
        Type::Reiserfs => Step::new("mkfs.reiserfs -q"),
        Type::Ocfs2 => Step::new("mkfs.ocfs2 -x"),
        _ => Step::new(&format!("mkfs.{}", name(fstype))),
    };
    let step = step.args(opts);
    let has_own = |opt: &String| opt.starts_with("-U") || opt.starts_with("--uuid") || opt.contains("uuid=");
    let Some(uuid) = uuid.filter(|_| !opts.iter().any(has_own)) else { return Ok(step) };
    Ok(match fstype {
        Type::Ext2 | Type::Ext3 | Type::Ext4 | Type::Ext4dev | Type::Bcachefs => step.args(["-U", uuid]),
        Type::Xfs => step.arg("-m").arg(format!("uuid={uuid}")),
        Type::Lvm => step.args(["--uuid", uuid, "--norestorefile"]),
        _ => refuse!("uuid cannot be set for {}: pass its mkfs option in opts", name(fstype)),
    })
}

fn set_uuid(fstype: Type, uuid: &str) -> Result<Step> {
    Ok(match fstype {
        Type::Ext2 | Type::Ext3 | Type::Ext4 | Type::Ext4dev => Step::new("tune2fs -U").arg(uuid),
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
                    .map(|(Change::Run(step) | Change::Grow(step))| step.line())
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
