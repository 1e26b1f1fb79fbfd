//! The part that mounts a filesystem by its UUID. It is the `mount` module, with a source that it works out.

use std::fs;
use std::path::Path;

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::storage::device::entries;
use hostwright_core_modules::storage::mount;
use hostwright_core_modules::storage::mounted::block_number;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::step::Step;
use hostwright_host::text::assigned;
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;

use super::filesystem::{self, fstype};
use super::site::{self, Site};
use crate::Nodes;

/// Stands for a UUID that a preview cannot know.
pub(super) const NEW: &str = "(new)";

pub(crate) struct Observed {
    device: String,
    /// `None` until the filesystem is made.
    uuid: Option<String>,
    task: proto::Mount,
    seen: mount::Observed,
    /// systemd has a unit for the mount point from an earlier line, and would unmount a device that is not that one.
    has_stale_unit: bool,
}

pub(crate) enum Change {
    Mount(mount::Change),
    Reload(Step),
}

impl StateModule<Nodes> for proto::VolumeMount {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::DiskResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let part = self.filesystem.clone().unwrap_or_default();
        let (device, uuid) = match &part.known {
            Some(known) => (whereabouts(known, &filesystem::volume(&part), context)?, Some(known.uuid.clone())),
            None => {
                let seen = part.observe(context)?;
                let is_made = part.decide(&seen, &mut Report::default())?.is_empty();
                let uuid = seen.1.drive().and_then(|drive| drive.device.uuid.clone());
                (seen.1.path().into(), uuid.filter(|_| is_made))
            }
        };
        let task = task(self, uuid.as_deref());
        let has_stale_unit = entries(Path::new("/run/systemd/generator")).any(|path| {
            let unit = fs::read_to_string(path).unwrap_or_default();
            assigned(&unit, "Where") == Some(task.path()) && uuid.as_ref().is_none_or(|uuid| !unit.contains(uuid))
        });
        Ok(Observed { seen: task.observe(context)?, device, uuid, task, has_stale_unit })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (device, mountpoint) = (Some(seen.device.clone()), seen.task.path.clone());
        report.returns = proto::DiskResult { device, uuid: seen.uuid.clone(), mountpoint };
        refuse_to_drop_options(seen)?;
        // With nofail the line cannot stop a boot, so it may come first.
        let (mut changes, mut last) = (Vec::new(), Vec::new());
        for change in seen.task.decide(&seen.seen, &mut Report::default())? {
            let mount::Change::Mount(mut call) = change else {
                changes.push(Change::Mount(change));
                continue;
            };
            // A reload can take the GPUs from running containers, so there is none without this need.
            if seen.has_stale_unit {
                last.push(Change::Reload(Step::new("systemctl daemon-reload")));
            }
            call.source.clone_from(&seen.device);
            last.push(Change::Mount(mount::Change::Mount(call)));
        }
        changes.extend(last);
        Ok(changes)
    }

    fn effects(&self, change: &Change, seen: &Observed, context: &Context) -> Vec<Effect> {
        match change {
            Change::Mount(change) => seen.task.effects(change, &seen.seen, context),
            Change::Reload(step) => vec![Effect::restart(resource("service manager", "systemd")).shown_as(step.diff())],
        }
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let Some(uuid) = &report.returns.uuid else { refuse!("{} has no filesystem", report.returns.device()) };
        match change {
            Change::Mount(change) => task(self, Some(uuid)).apply(change, door, &mut Report::default()),
            Change::Reload(step) => step.check(door).map(drop),
        }
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        task(self, None).claims(environment)
    }
}

impl Healable<Nodes> for proto::VolumeMount {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn withheld(&self, change: &Change, seen: &Observed) -> Option<&'static str> {
        if let Change::Mount(change) = change { seen.task.withheld(change, &seen.seen) } else { None }
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        task(self, Some(&self.filesystem.as_ref()?.known.as_ref()?.uuid)).replay(content)
    }
}

/// A line that someone else wrote is replaced, and a task that gives no `opts` has not asked for its options to go.
fn refuse_to_drop_options(seen: &Observed) -> Result<()> {
    let Some([source, point, _, listed, ..]) = seen.seen.line() else { return Ok(()) };
    let is_ours = source.starts_with("UUID=") && listed.split(',').any(|option| option == "nofail");
    let dropped = Vec::from_iter(mount::options::in_effect(&listed).into_iter().filter(|option| *option != "rw"));
    if !is_ours && !dropped.is_empty() && seen.task.opts() == "defaults,nofail" {
        refuse!(
            "fstab gives {point} the options {}: repeat them in opts, or drop them with `opts: rw`",
            dropped.join(",")
        );
    }
    Ok(())
}

fn whereabouts(known: &proto::MountedFilesystem, volume: &proto::Volume, context: &Context) -> Result<String> {
    let (uuid, point) = (&known.uuid, volume.mountpoint());
    let Some(device) = site::locate(known, context) else { refuse!("no device has the filesystem {uuid} of {point}") };
    match Site::observe(volume, context)?.mounted {
        Some((source, number)) if number != block_number(device.path.as_ref()) => {
            refuse!("{source} is mounted at {point}, and not the filesystem {uuid}")
        }
        _ => Ok(device.path),
    }
}

fn task(part: &proto::VolumeMount, uuid: Option<&str>) -> proto::Mount {
    let volume = part.filesystem.as_ref().map(filesystem::volume).unwrap_or_default();
    let mut options: Vec<&str> = volume.opts().split(',').filter(|option| !option.is_empty()).collect();
    if !options.contains(&"nofail") {
        options.push("nofail");
    }
    proto::Mount {
        path: volume.mountpoint.clone(),
        state: Some(proto::mount::State::Mounted.into()),
        src: Some(format!("UUID={}", uuid.unwrap_or(NEW))),
        fstype: Some(fstype(&volume).into()),
        opts: Some(options.join(",")),
        dump: Some("0".into()),
        passno: Some(if fstype(&volume) == "xfs" { "0" } else { "2" }.into()),
        ..Default::default()
    }
}
