//! `lvg`.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::step::{self, Step};
use hostwright_host::{Context, Environment, words};
use hostwright_proto as proto;
use proto::lvg::State;

use super::device::{self, Device};
use super::lvm::{self, LogicalVolume, PhysicalVolume};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    exists: bool,
    /// Whether the group is activated at boot, where that matters and LVM can tell: from 2.03.12.
    autoactivation: Option<bool>,
    can_set_autoactivation: bool,
    logical: Vec<LogicalVolume>,
    physical: Vec<PhysicalVolume>,
    /// Those of `pvs`.
    devices: Vec<Device>,
}

impl StateModule for proto::Lvg {
    type Observed = Observed;
    type Change = Step;
    type Returns = proto::LvgResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let group = step::name("vg", self.vg())?;
        let given =
            self.pvs.iter().map(|path| path.trim()).filter(|path| !path.is_empty() && self.state() != State::Absent);
        let devices = given.map(|path| Device::required(path.as_ref(), context)).collect::<Result<_>>()?;
        let switches = matches!(self.state(), State::Active | State::Inactive);
        let at_boot = if switches { lvm::autoactivation(group, context).ok() } else { None };
        let physical = lvm::physical_volumes(context)?;
        let needs_volumes = self.state() != State::Present || self.reset_vg_uuid() || self.reset_pv_uuid();
        Ok(Observed {
            exists: physical.iter().any(|volume| volume.group == group),
            autoactivation: at_boot.flatten(),
            can_set_autoactivation: at_boot.is_some(),
            logical: if needs_volumes { lvm::logical_volumes(group, context)? } else { Vec::new() },
            physical,
            devices,
        })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Step>> {
        let group = self.vg();
        if self.state() == State::Absent {
            if !seen.logical.is_empty() && !self.force() {
                refuse!("Refuse to remove non-empty volume group {group} without force=true");
            }
            return Ok(seen.exists.then(|| Step::new("lvm vgremove --force").arg(group)).into_iter().collect());
        }
        let (mut steps, mut joining) = (Vec::new(), Vec::new());
        for device in &seen.devices {
            let path = &device.path;
            match seen.physical.iter().find(|volume| volume.path == *path) {
                Some(volume) if volume.group == group => {
                    let grows = self.pvresize() && device.size.saturating_sub(volume.reach()) >= volume.extent;
                    if grows {
                        steps.push(Step::new("lvm pvresize").arg(path));
                    }
                    continue;
                }
                Some(volume) if !volume.group.is_empty() => {
                    refuse!("Device {path} is already in {} volume group.", volume.group)
                }
                Some(_) => {}
                None if device.contents == ["LVM2_member"] => {
                    refuse!("{path} is a physical volume that LVM does not list: see lvmdevices and LVM's filter")
                }
                None => {
                    if let Some(occupant) = device.occupant() {
                        refuse!("{path} {occupant}, so it is not made a physical volume: wipe it first if that can go");
                    }
                    steps.push(Step::new("lvm pvcreate").args(words::split(self.pv_options())?).arg(path));
                }
            }
            joining.push(path);
        }
        let active = match self.state() {
            State::Active => Some(true),
            State::Inactive => Some(false),
            _ => None,
        };
        if !seen.exists {
            if joining.is_empty() {
                refuse!("No physical volumes given.");
            }
            let is_ours = seen.can_set_autoactivation && !self.vg_options().contains("--setautoactivation");
            let create = Step::new("lvm vgcreate").args(words::split(self.vg_options())?).args(["-s", self.pesize()]);
            steps.push(
                create
                    .option("--setautoactivation", active.filter(|_| is_ours).map(yes_or_no))
                    .arg(group)
                    .args(joining),
            );
            return Ok(steps);
        }
        if !joining.is_empty() {
            steps.push(Step::new("lvm vgextend").arg(group).args(joining));
        }
        let is_given = |path: &String| seen.devices.iter().any(|device| device.path == *path);
        let members = || seen.physical.iter().filter(|volume| volume.group == group).map(|volume| &volume.path);
        let extra: Vec<_> = members().filter(|path| !is_given(path)).collect();
        if self.remove_extra_pvs.unwrap_or(true) && !seen.devices.is_empty() && !extra.is_empty() {
            steps.push(Step::new("lvm vgreduce").arg(group).args(extra));
        }

        let change = |option: &str, on| Step::new("lvm vgchange").args([option, yes_or_no(on), group]);
        let mut resets: Vec<_> =
            self.reset_vg_uuid().then(|| Step::new("lvm vgchange --uuid").arg(group)).into_iter().collect();
        let renamed = members().filter(|path| self.reset_pv_uuid() && is_given(path));
        resets.extend(renamed.map(|path| Step::new("lvm pvchange --uuid").arg(path)));
        // A UUID changes only while the volumes are off.
        let pauses = !resets.is_empty() && seen.logical.iter().any(LogicalVolume::is_active);
        steps.extend(pauses.then(|| change("--activate", false)).into_iter().chain(resets));
        let differs =
            |on: bool| seen.logical.iter().any(|volume| volume.is_active() != on && !(on && volume.skips_activation()));
        let switch = active.filter(|on| pauses || differs(*on)).or(pauses.then_some(true));
        steps.extend(switch.map(|on| change("--activate", on)));
        steps.extend(active.filter(|on| seen.autoactivation == Some(!on)).map(|on| change("--setautoactivation", on)));
        Ok(steps)
    }

    fn effects(&self, step: &Step, seen: &Observed, _: &Context) -> Vec<Effect> {
        let claim = resource("volume group", self.vg());
        let effect = if self.state() == State::Absent {
            Effect::delete(claim)
        } else {
            Effect::create_or_update(seen.exists, claim)
        };
        vec![
            effect
                .irreversible()
                .because(format!("the volume group {} is not as wanted", self.vg()))
                .shown_as(step.diff()),
        ]
    }

    fn apply(&self, step: &Step, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(door)?;
        device::settle(door);
        Ok(())
    }

    /// No other task may take its devices for blank meanwhile.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        let devices = self.pvs.iter().flat_map(|device| Lock::on_argument(device, context));
        devices.chain(Lock::on_claims(self.claims(context.environment), context)).collect()
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("volume group", self.vg())]
    }
}

impl Healable for proto::Lvg {
    fn healing(&self) -> Healing {
        super::WATCHED
    }
}

fn yes_or_no(on: bool) -> &'static str {
    if on { "y" } else { "n" }
}
