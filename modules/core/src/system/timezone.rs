//! `timezone`.

use std::fs;
use std::path::{Path, PathBuf};

use hostwright_host::claim::{self, Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result};
use hostwright_host::files::attributes::Wanted;
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::files::node::Node;
use hostwright_host::program::{self, Program};
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::{Context, Environment, rehearsal};
use hostwright_proto as proto;
use proto::timezone::Clock;
use serde_json::json;

use super::read_or_empty;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::value::to_value;

const LOCALTIME: &str = "/etc/localtime";
/// Debian's second record of the zone, which Java and others go by. Newer releases lack it.
const NAME_FILE: &str = "/etc/timezone";

pub struct Observed {
    zone: String,
    clock: Clock,
    wanted_exists: bool,
    /// What [`NAME_FILE`] says, if there is one.
    recorded: Option<String>,
}

/// Each holds what is replaced.
pub enum Change {
    Zone(String),
    NameFile(String),
    Clock(Clock),
}

impl StateModule for proto::Timezone {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::TimezoneResult;

    fn observe(&self, _: &Context) -> Result<Observed> {
        let zone = match fs::read_link(LOCALTIME) {
            Ok(target) => target.to_string_lossy().split_once("zoneinfo/").unwrap_or_default().1.into(),
            Err(_) if !Path::new(LOCALTIME).exists() => "UTC".into(),
            Err(_) => String::new(),
        };
        let is_local = read_or_empty("/etc/adjtime")?.lines().nth(2) == Some("LOCAL");
        let wanted_exists =
            !self.name().contains("..") && fs::read(zone_file(self)).is_ok_and(|file| file.starts_with(b"TZif"));
        let recorded = Some(read_or_empty(NAME_FILE)?.trim().to_owned()).filter(|name| !name.is_empty());
        Ok(Observed { zone, recorded, clock: if is_local { Clock::Local } else { Clock::Utc }, wanted_exists })
    }

    fn decide(&self, seen: &Observed, _: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let zone = self.name.as_ref().filter(|name| **name != seen.zone);
        // With a link to a zone that is missing, the host keeps UTC.
        let needs_file = |name: &&String| zone.is_some() || !["UTC", "Etc/UTC"].contains(&name.as_str());
        if let Some(name) = self.name.as_ref().filter(needs_file).filter(|_| !seen.wanted_exists) {
            return Err(Failure::lacks_file(
                format!("/usr/share/zoneinfo/{name}"),
                format!("this host has no time zone '{name}': see `timedatectl list-timezones`"),
            ));
        }
        let clock = (self.hwclock.is_some() && self.hwclock() != seen.clock).then_some(Change::Clock(seen.clock));
        let stale = seen.recorded.clone().filter(|recorded| self.name.as_ref().is_some_and(|name| name != recorded));
        let changes = [zone.map(|_| Change::Zone(seen.zone.clone())), stale.map(Change::NameFile), clock];
        Ok(changes.into_iter().flatten().collect())
    }

    fn effects(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Effect> {
        let clock = |clock| if clock == Clock::Local { "local" } else { "UTC" };
        let (effect, label, old, new) = match change {
            Change::Zone(old) => {
                let effect = Effect::update(resource("setting", "time zone"))
                    .journalled()
                    .because(format!("the time zone is '{old}'"));
                (effect, "name", old.as_str(), self.name())
            }
            Change::NameFile(old) => {
                let effect =
                    Effect::update(claim::file(NAME_FILE)).journalled().because(format!("{NAME_FILE} says '{old}'"));
                (effect, NAME_FILE, old.as_str(), self.name())
            }
            Change::Clock(old) => {
                let effect = Effect::update(resource("setting", "hardware clock"))
                    .because("the hardware clock keeps the other time");
                (effect, "hwclock", clock(*old), clock(self.hwclock()))
            }
        };
        let [before, after] = [old, new].map(|value| format!("{label}: {value}\n"));
        vec![effect.changing("value", old, new).shown_as(proto::Diff { before, after, ..Default::default() })]
    }

    fn at_stake(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Stake> {
        let paths: &[&str] = if let Change::Clock(_) = change { &["/etc/adjtime"] } else { &[LOCALTIME, NAME_FILE] };
        paths.iter().map(|path| Stake::path(path, Reach::Content)).collect()
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let is_local = self.hwclock() == Clock::Local;
        let (tool, arguments) = match (change, super::runs_systemd()) {
            (Change::Zone(_), _) if rehearsal::is_inside() => return link(self, door),
            (Change::Clock(_), _) if rehearsal::is_inside() => return Ok(()),
            (Change::Zone(_), true) => ("timedatectl", ["set-timezone", self.name()]),
            (Change::Zone(_), false) => return link(self, door),
            (Change::NameFile(_), _) => return door.write_text(NAME_FILE, &format!("{}\n", self.name()), None),
            (Change::Clock(_), true) => ("timedatectl", ["set-local-rtc", if is_local { "yes" } else { "no" }]),
            (Change::Clock(_), false) => ("hwclock", ["--systohc", if is_local { "--localtime" } else { "--utc" }]),
        };
        Program::tool(tool, door)?.args(arguments).check()?;
        let said =
            format!("executed `{} {}`", program::find(tool, door).unwrap_or_default().display(), arguments.join(" "));
        report.msg = Some(report.msg.take().map_or(said.clone(), |earlier| format!("{earlier}\n{said}")));
        Ok(())
    }

    fn describe(&self, seen: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        let (mut before, mut after) = (json!({}), json!({}));
        if let Some(name) = &self.name {
            (before["name"], after["name"]) = (seen.zone.as_str().into(), name.as_str().into());
        }
        if self.hwclock.is_some() {
            let word = |clock| if clock == Clock::Local { "local" } else { "UTC" };
            (before["hwclock"], after["hwclock"]) = (word(seen.clock).into(), word(self.hwclock()).into());
        }
        if !report.failed() {
            report.returned_diff = Some(to_value(json!({"before": before, "after": after})));
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let given = [("time zone", self.name.is_some()), ("hardware clock", self.hwclock.is_some())];
        given.into_iter().filter(|(_, is_given)| *is_given).map(|(name, _)| resource("setting", name)).collect()
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Timezone {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }
}

fn zone_file(task: &proto::Timezone) -> PathBuf {
    format!("/usr/share/zoneinfo/{}", task.name()).into()
}

/// What `timedatectl` would do, where systemd does not run.
fn link(task: &proto::Timezone, door: &Door) -> Result<()> {
    let old = Node::at(Path::new(LOCALTIME))?;
    let (path, target, wanted) = (LOCALTIME.into(), zone_file(task), Wanted::default());
    FileChange::MakeLink { path, target, hard: false, old, wanted }.apply(door).map(drop)
}
