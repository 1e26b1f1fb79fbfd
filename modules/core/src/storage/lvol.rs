//! `lvol`.

use std::path::PathBuf;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::node;
use hostwright_host::step::{self, Step};
use hostwright_host::{Context, Environment, words};
use hostwright_proto as proto;
use proto::Presence;

use super::device::{self, Device};
use super::lvm::{self, Group, LogicalVolume};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    group: Option<Group>,
    volumes: Vec<LogicalVolume>,
    /// The size of `pvs`, if the task counts in them.
    given_space: Option<u64>,
    /// What shrinking the volume alone would cut into, if the task could do that.
    at_risk: Option<String>,
}

/// A `size` argument.
#[derive(Debug, PartialEq)]
struct Size<'a> {
    sign: Option<char>,
    number: f64,
    /// What it is a percentage of.
    whole: Option<&'a str>,
    /// In bytes.
    unit: f64,
    /// As LVM takes it, without the sign.
    text: String,
}

impl<'a> Size<'a> {
    fn parse(given: &'a str) -> Result<Self> {
        let sign = given.chars().next().filter(|c| matches!(c, '+' | '-'));
        let text = &given[usize::from(sign.is_some())..];
        let (digits, suffix) =
            text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let whole = suffix.strip_prefix('%').filter(|whole| ["VG", "PVS", "FREE", "ORIGIN"].contains(whole));
        let unit = match suffix.to_lowercase().as_str() {
            "s" => Some(512.0),
            letter if letter.is_empty() || whole.is_some() => Some(1024.0 * 1024.0),
            letter => (0..)
                .zip(["b", "k", "m", "g", "t", "p", "e"])
                .find(|(_, own)| *own == letter)
                .map(|(power, _)| 1024f64.powi(power)),
        };
        match digits.parse().ok().zip(unit) {
            Some((number, unit)) if whole.is_none() || number <= 100.0 => Ok(Self {
                sign,
                number,
                whole,
                unit,
                text: format!("{text}{}", if suffix.is_empty() { "m" } else { "" }),
            }),
            _ => refuse!("Bad size specification of '{given}': write 512, 10g, +1g or 50%VG"),
        }
    }

    fn option(&self) -> &'static str {
        if self.whole.is_some() { "--extents" } else { "--size" }
    }
}

impl StateModule for proto::Lvol {
    type Observed = Observed;
    type Change = Step;
    type Returns = proto::LvolResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let group = step::name("vg", self.vg())?;
        for name in [&self.lv, &self.snapshot, &self.thinpool].into_iter().flatten().chain(&self.pvs) {
            step::name("each of lv, snapshot, thinpool and pvs", name.trim())?;
        }
        let volumes = lvm::logical_volumes(group, context)?;
        let mut given_space = None;
        if self.size().ends_with("%PVS") && !self.pvs.is_empty() {
            let given: Vec<PathBuf> = self.pvs.iter().map(|path| node::resolve(path.trim().as_ref())).collect();
            let all = lvm::physical_volumes(context)?;
            given_space = Some(
                all.iter()
                    .filter(|volume| given.contains(&PathBuf::from(&volume.path)))
                    .map(|volume| volume.size)
                    .sum(),
            );
        }
        let may_cut = self.force() && !self.resizefs() && self.state() != Presence::Absent;
        // The size of a snapshot that is not thin is only its room for changes.
        let at_risk = match named(&volumes, subject(self)).filter(|volume| may_cut && !volume.is_thick_snapshot()) {
            Some(volume) => match Device::observe(volume.path.as_ref(), context)? {
                Some(device) => device.occupant(),
                None => Some("is not active, so what it holds is unknown".into()),
            },
            None => None,
        };
        Ok(Observed { group: lvm::group(group, context)?, volumes, given_space, at_risk })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Step>> {
        let (name, absent) = (subject(self), self.state() == Presence::Absent);
        let size = self.size.as_deref().filter(|size| !size.is_empty()).map(Size::parse).transpose()?;
        let Some(group) = &seen.group else {
            let missing = format!("Volume group {} does not exist.", self.vg());
            if !absent {
                return Err(Failure::missing(missing));
            }
            report.returns.stdout = Some(missing);
            return Ok(Vec::new());
        };
        let path = format!("{}/{name}", self.vg());
        let activation =
            |on| Step::new(if on { "lvm lvchange -K --activate y" } else { "lvm lvchange --activate n" }).arg(&path);
        let active = self.active.unwrap_or(true);
        let Some(volume) = named(&seen.volumes, name) else {
            report.msg = Some(String::new());
            if absent {
                return Ok(Vec::new());
            }
            // A thin snapshot is born inactive.
            let switches = !active || (self.snapshot.is_some() && size.is_none());
            return Ok([create(self, size.as_ref(), seen)?]
                .into_iter()
                .chain(switches.then(|| activation(active)))
                .collect());
        };
        if absent && !self.force() {
            refuse!("Sorry, no removal of logical volume {name} without force=true.");
        } else if absent {
            return Ok(vec![Step::new("lvm lvremove --force").arg(path)]);
        }
        let shown = volume.size as f64 / size.as_ref().map_or(1024.0 * 1024.0, |size| size.unit);
        report.returns = proto::LvolResult {
            vg: self.vg.clone(),
            lv: Some(name.into()),
            size: Some((shown * 100.0).round() / 100.0),
            stdout: None,
        };
        let resize = size.map(|size| resize(self, &size, volume, group, seen)).transpose()?.flatten();
        let switch = |on| (on == active && volume.is_active() != active).then(|| activation(on));
        Ok(switch(true).into_iter().chain(resize).chain(switch(false)).collect())
    }

    fn effects(&self, step: &Step, seen: &Observed, _: &Context) -> Vec<Effect> {
        let name = format!("{}/{}", self.vg(), subject(self));
        let (claim, exists) = (resource("logical volume", &name), named(&seen.volumes, subject(self)).is_some());
        let effect = if self.state() == Presence::Absent {
            Effect::delete(claim)
        } else {
            Effect::create_or_update(exists, claim)
        };
        vec![effect.irreversible().because(format!("the logical volume {name} is not as wanted")).shown_as(step.diff())]
    }

    fn apply(&self, step: &Step, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(door)?;
        device::settle(door);
        Ok(())
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("logical volume", format!("{}/{}", self.vg(), subject(self)))]
    }
}

impl Healable for proto::Lvol {
    fn healing(&self) -> Healing {
        super::WATCHED
    }
}

/// The volume that the task manages.
fn subject(task: &proto::Lvol) -> &str {
    task.snapshot.as_deref().or(task.lv.as_deref()).unwrap_or(task.thinpool())
}

fn named<'a>(volumes: &'a [LogicalVolume], name: &str) -> Option<&'a LogicalVolume> {
    volumes.iter().find(|volume| volume.name == name)
}

fn create(task: &proto::Lvol, size: Option<&Size>, seen: &Observed) -> Result<Step> {
    let existing = |name: &str| match named(&seen.volumes, name) {
        Some(_) => Ok(format!("{}/{name}", task.vg())),
        None => Err(Failure::missing(format!("the volume group {} has no volume {name}", task.vg()))),
    };
    let sized = |step: Step, option: Option<&str>| match size {
        Some(size) if size.sign == Some('-') => Err(Failure::from("a new volume cannot have a negative size")),
        Some(size) => Ok(step.args([option.unwrap_or(size.option()), &size.text])),
        None => Err("No size given.".into()),
    };
    let step = Step::new("lvm lvcreate --yes").args(words::split(task.opts())?);
    let step = match (&task.snapshot, &task.thinpool, &task.lv) {
        (Some(snapshot), _, _) => {
            let step = step.args(["--snapshot", "--name", snapshot]).arg(existing(task.lv())?);
            if size.is_some() { sized(step, None)? } else { step }
        }
        (None, Some(_), Some(_)) if size.is_some_and(|size| size.whole.is_some()) => {
            refuse!("a thin volume's size cannot be a percentage")
        }
        (None, Some(pool), Some(name)) => {
            return sized(step.args(["--name", name, "--thin", &existing(pool)?]), Some("--virtualsize"));
        }
        (None, Some(pool), None) => {
            let step = sized(step, None)?.option("--poolmetadatasize", metadata_size(task)?);
            step.arg("--thin").arg(format!("{}/{pool}", task.vg()))
        }
        (None, None, _) => sized(step, None)?.args(["--name", task.lv(), task.vg()]),
    };
    Ok(step.args(task.pvs.iter().map(|path| path.trim())))
}

fn metadata_size(task: &proto::Lvol) -> Result<Option<String>> {
    let Some(given) = task.pool_metadata_size.as_deref().filter(|size| !size.is_empty()) else { return Ok(None) };
    match Size::parse(given) {
        Ok(Size { sign: None, whole: None, text, .. }) => Ok(Some(text)),
        _ => refuse!("pool_metadata_size must be a size such as 8 or 1g, and '{given}' is not"),
    }
}

fn resize(
    task: &proto::Lvol,
    size: &Size,
    volume: &LogicalVolume,
    group: &Group,
    seen: &Observed,
) -> Result<Option<Step>> {
    let name = subject(task);
    let extent = group.extent.max(1);
    let whole = size.whole.map(|whole| match whole {
        "FREE" => group.free,
        "ORIGIN" => named(&seen.volumes, task.lv()).map_or(0, |origin| origin.size),
        _ => seen.given_space.unwrap_or(group.size),
    });
    // In extents. LVM rounds a size up, and a percentage down.
    let amount = match whole {
        Some(whole) => ((whole / extent) as f64 * size.number / 100.0) as u64,
        None => ((size.number * size.unit) as u64).div_ceil(extent),
    };
    let now = volume.size / extent;
    let wanted = match size.sign {
        Some('+') => now.saturating_add(amount),
        Some(_) => now.saturating_sub(amount),
        // What is free now says nothing of how large the volume was meant to be.
        None if size.whole == Some("FREE") => amount.max(now),
        None => amount,
    };
    // A striped volume has the same number of extents on each device.
    let stripes = volume.stripes.max(1);
    let is_short = if size.whole.is_some() { wanted >= now + stripes } else { wanted > now };
    let tool = if is_short {
        "lvm lvextend"
    } else if wanted.saturating_add(stripes) > now || !task.shrink.unwrap_or(true) {
        return Ok(None);
    } else if wanted == 0 {
        refuse!("Sorry, no shrinking of {name} to 0 permitted.");
    } else if !task.force() {
        refuse!("Sorry, no shrinking of {name} without force=true.");
    } else if let Some(risk) = &seen.at_risk {
        refuse!("{name} {risk}; shrinking it without resizefs=true would destroy data");
    } else {
        "lvm lvreduce --force"
    };
    let signed: String = size.sign.into_iter().chain(size.text.chars()).collect();
    let step = Step::new(tool).args(task.resizefs().then_some("--resizefs")).args([size.option(), &signed]);
    let step = step.arg(format!("{}/{name}", task.vg()));
    Ok(Some(if is_short { step.args(task.pvs.iter().map(|path| path.trim())) } else { step }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_a_new_pool_its_metadata_size() {
        let seen = Observed { group: None, volumes: Vec::new(), given_space: None, at_risk: None };
        let line = |size: &str| {
            let (vg, thinpool, pool_metadata_size) = (Some("g".into()), Some("p".into()), Some(size.into()));
            let task = proto::Lvol { vg, thinpool, pool_metadata_size, ..Default::default() };
            create(&task, Size::parse("1g").ok().as_ref(), &seen).ok().map(|step| step.line())
        };
        assert_eq!(line("8").unwrap(), "lvm lvcreate --yes --size 1g --poolmetadatasize 8m --thin g/p");
        assert_eq!([line("+8m"), line("5%VG"), line("--help")], [None, None, None]);
    }

    #[test]
    fn resizes_in_whole_extents_and_cuts_into_nothing() {
        fn rows<Row: serde::de::DeserializeOwned>(kind: &str, fields: &str) -> Vec<Row> {
            lvm::parse(kind, &format!(r#"{{"report": [{{"{kind}": [{{"vg_name": "g", {fields}}}]}}]}}"#)).unwrap()
        }
        // 26 extents of 4 MiB, in a group of 100 with 10 free.
        let seen = |at_risk: Option<&str>| Observed {
            group: rows("vg", r#""vg_size": "419430400", "vg_free": "41943040", "vg_extent_size": "4194304""#).pop(),
            volumes: rows(
                "lv",
                r#""lv_name": "v", "lv_size": "109051904", "lv_attr": "-wi-a-----", "lv_path": "/dev/g/v", "data_stripes": "1""#,
            ),
            given_space: None,
            at_risk: at_risk.map(Into::into),
        };
        for (size, at_risk, expected) in [
            ("101", None, Some("")),
            ("26%VG", None, Some("")),
            ("100%FREE", None, Some("")),
            ("+100%FREE", None, Some("lvm lvextend --extents +100%FREE g/v")),
            ("0.2G", Some("holds xfs"), Some("lvm lvextend --size 0.2G g/v")),
            ("-8", None, Some("lvm lvreduce --force --size -8m g/v")),
            ("64", Some("holds xfs"), None),
            ("0", None, None),
            ("101%VG", None, None),
            ("1é", None, None),
        ] {
            let (vg, lv) = (Some("g".into()), Some("v".into()));
            let task = proto::Lvol { vg, lv, size: Some(size.into()), force: Some(true), ..Default::default() };
            let steps = task.decide(&seen(at_risk), &mut Report::default()).ok();
            assert_eq!(
                steps.map(|steps| steps.iter().map(Step::line).collect::<String>()).as_deref(),
                expected,
                "{size}"
            );
        }
    }
}
