//! `parted`.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::locks::Lock;
use hostwright_host::program::Output;
use hostwright_host::step::{self, Step, spelt};
use hostwright_host::{Context, Environment};
use hostwright_proto as proto;
use proto::parted::{Align, Role, State, Unit};
use serde_json::json;

use super::device::{self, Device};
use super::partitions::{Partition, Table};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::value::to_value;

/// How far alignment, and a GPT's copy at the disk's end, may move a partition's end.
const SLACK: f64 = 2.0 * 1024.0 * 1024.0;

pub struct Observed {
    device: Device,
    /// In bytes if the task may resize, and else in its unit.
    table: Table,
    /// What the partition holds, if the task may resize it.
    occupant: Option<String>,
}

pub enum Change {
    /// Words for parted.
    Layout(Vec<String>),
    /// The name and the flags. They are worked out again when applied, since parted flags some new partitions itself.
    Marks(Vec<String>),
}

impl StateModule for proto::Parted {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::PartedResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let device = Device::required(self.device().as_ref(), context)?;
        let table = Table::read(&device.path, if self.resize() { "B" } else { unit(self) }, context)?;
        let own = device.partitions.iter().find(|(known, _)| Some(*known) == self.number).filter(|_| self.resize());
        let occupant = match own.map(|(_, path)| Device::observe(path, context)).transpose()?.flatten() {
            Some(partition) => partition.occupant(),
            None => Some("cannot be looked into".into()),
        };
        Ok(Observed { device, table, occupant })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let changes = changes(self, seen, report)?;
        // A table can show through a RAID member, or linger under a filesystem.
        if !changes.is_empty() && !seen.device.contents.is_empty() {
            let contents = seen.device.contents.join(" and ");
            refuse!("{} as a whole holds {contents}, so its table is left alone", self.device());
        }
        Ok(changes)
    }

    fn effects(
        &self,
        (Change::Layout(script) | Change::Marks(script)): &Change,
        seen: &Observed,
        _: &Context,
    ) -> Vec<Effect> {
        let number = self.number.unwrap_or(1);
        let claim = resource("partition", format!("{number} of {}", self.device()));
        let exists = seen.table.partition(number).is_some();
        let effect =
            if self.state() == State::Absent { Effect::delete(claim) } else { Effect::create_or_update(exists, claim) };
        let effect = effect.irreversible().because(format!("the partitions of {} are not as wanted", self.device()));
        vec![effect.shown_as(Step::new("parted").arg(self.device()).args(script).diff())]
    }

    fn apply(&self, change: &Change, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        let script = match change {
            Change::Layout(script) => script.clone(),
            Change::Marks(_) => match Table::read(self.device(), "B", door)?.partition(self.number.unwrap_or(1)) {
                Some(partition) => marks(self, partition),
                None => refuse!("parted did not make the partition on {}", self.device()),
            },
        };
        if script.is_empty() {
            return Ok(());
        }
        let script = with_unit(self, script);
        // From 3.5 it can be told to move a GPT's copy to the end of a disk that has grown.
        let fixes = Step::new("parted --help").run(door)?.stdout.contains("--fix");
        let align =
            Some(self.align()).filter(|align| *align != Align::Undefined).map(|align| spelt(align.as_str_name()));
        let step = Step::new("parted -s -m").args(fixes.then_some("--fix")).option("-a", align);
        let done = step.args(["--", self.device()]).args(&script).check(door);
        device::settle(door);
        note_script(report, script);
        done.map(drop)
    }

    fn describe_failure(output: &Output, returns: &mut Self::Returns) {
        (returns.rc, returns.out, returns.err) =
            (Some(output.rc), Some(output.stdout.clone()), Some(output.stderr.clone()));
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns.script = None;
            return;
        }
        let is_stale = report.returns.script.is_some() || self.resize();
        let fresh = is_stale.then(|| Table::read(&seen.device.path, unit(self), context).ok()).flatten();
        let table = fresh.as_ref().unwrap_or(&seen.table);
        report.returns.disk = Some(to_value(table.describe_disk(unit(self), self.unit_preserve_case())));
        report.returns.partitions = Some(to_value(table.describe_partitions(unit(self), self.unit_preserve_case())));
        if self.state() == State::Info {
            note_script(report, with_unit(self, vec!["print".into()]));
        } else if report.returns.script.is_none() {
            let planned = self.decide(seen, &mut Report::default()).unwrap_or_default();
            let words = planned
                .into_iter()
                .flat_map(|(Change::Layout(script) | Change::Marks(script))| with_unit(self, script));
            note_script(report, words.collect());
        }
    }

    /// No other task may take the device for blank meanwhile.
    fn locks(&self, context: &Context) -> Vec<Lock> {
        Lock::on_argument(self.device(), context)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let name = format!("{} of {}", self.number.unwrap_or(1), self.device());
        (self.state() != State::Info).then(|| resource("partition", name)).into_iter().collect()
    }
}

impl Healable for proto::Parted {
    fn healing(&self) -> Healing {
        if self.state() == State::Info { Healing::Reads } else { super::WATCHED }
    }
}

fn changes(task: &proto::Parted, seen: &Observed, report: &mut Report<proto::PartedResult>) -> Result<Vec<Change>> {
    let (disk, table) = (task.device(), &seen.table);
    let number = match task.number {
        _ if task.state() == State::Info => return Ok(Vec::new()),
        Some(number) if number > 0 => number,
        // A stored baseline may have such a task.
        None if table.partitions.is_empty() || task.part_start() == "0%" => 1,
        _ => refuse!("number must be the partition's number, from 1"),
    };
    let asked = task.label.map(|_| spelt(task.label().as_str_name()));
    let is_whole = table.label() == Some("loop") && asked.as_deref() != Some("loop");
    let existing = table.partition(number).filter(|_| !is_whole);
    if task.state() == State::Absent {
        return Ok(existing.map(|_| Change::Layout(vec!["rm".into(), number.to_string()])).into_iter().collect());
    }
    for word in [task.part_start(), task.part_end()]
        .into_iter()
        .chain(task.fs_type.as_deref())
        .chain(task.flags.iter().map(String::as_str))
    {
        // parted would read on after a space, and take the rest for more commands.
        step::name("each place, flag and fs_type", word.trim_start_matches('-'))?;
    }
    if task.name().contains(['"', '\n']) {
        refuse!("a partition's name cannot hold a double quote or a line break");
    }

    let mut script: Vec<String> = Vec::new();
    let label = asked.as_deref().or(table.label().filter(|_| !is_whole)).unwrap_or("msdos");
    if table.label() != Some(label) {
        let is_empty_table = table.label().is_some() && table.partitions.is_empty() && seen.device.contents.is_empty();
        if table.label().is_some() && !is_whole && !table.partitions.is_empty() {
            let own = table.label().unwrap_or_default();
            refuse!("{disk} has a {own} table with partitions, which label={label} would destroy: leave label out");
        }
        if let Some(occupant) = seen.device.occupant().filter(|_| !is_empty_table || seen.device.busy.is_some()) {
            refuse!("{disk} {occupant}, which a new partition table would destroy: wipe it first if that can go");
        }
        script.extend(["mklabel", label].map(Into::into));
    }
    match existing {
        None => {
            let first = if label == "msdos" && task.part_type() == Role::Logical { 5 } else { 1 };
            let next = (first..).find(|free| table.partition(*free).is_none()).unwrap_or(first);
            if next != number {
                report.unmet.push(Failure::missing(format!(
                    "{disk} has no partition {next}, so a new one would get that number and not {number}"
                )));
            }
            let role = (label != "sun").then(|| spelt(task.part_type().as_str_name()));
            script.extend(["mkpart".into()].into_iter().chain(role).chain(task.fs_type.clone()));
            script.extend([task.part_start(), task.part_end()].map(Into::into));
        }
        Some(partition) if task.resize() => {
            let Some((now, wanted)) = table.bytes(&partition.end, "B").zip(table.bytes(task.part_end(), unit(task)))
            else {
                refuse!("cannot resize to '{}': give part_end in bytes, sectors or percent", task.part_end());
            };
            if let Some(occupant) = seen.occupant.as_ref().filter(|_| wanted < now - SLACK) {
                refuse!("partition {number} of {disk} {occupant}, so it is not shrunk");
            }
            if (wanted - now).abs() > SLACK {
                script.extend(["resizepart", &number.to_string(), task.part_end()].map(Into::into));
            }
        }
        Some(_) => {}
    }
    let marks = marks(task, existing.unwrap_or(&Partition::default()));
    let layout = (!script.is_empty()).then_some(Change::Layout(script));
    Ok(layout.into_iter().chain((!marks.is_empty()).then_some(Change::Marks(marks))).collect())
}

fn unit(task: &proto::Parted) -> &'static str {
    match task.unit() {
        Unit::S => "s",
        Unit::B => "B",
        Unit::Kb => "KB",
        Unit::Kib | Unit::Unspecified => "KiB",
        Unit::Mb => "MB",
        Unit::Mib => "MiB",
        Unit::Gb => "GB",
        Unit::Gib => "GiB",
        Unit::Tb => "TB",
        Unit::Tib => "TiB",
        Unit::Percent => "%",
        Unit::Cyl => "cyl",
        Unit::Chs => "chs",
        Unit::Compact => "compact",
    }
}

/// A command that needs no unit gets none.
fn with_unit(task: &proto::Parted, script: Vec<String>) -> Vec<String> {
    let needs_none = match script.first().map(String::as_str) {
        Some("resizepart") => !task.part_end().ends_with(|c: char| c.is_ascii_digit()),
        command => command == Some("rm"),
    };
    if needs_none {
        return script;
    }
    ["unit", unit(task)].into_iter().map(Into::into).chain(script).collect()
}

fn note_script(report: &mut Report<proto::PartedResult>, words: Vec<String>) {
    let script = report.returns.script.get_or_insert_with(|| to_value(json!([])));
    if let Some(proto::value::Kind::List(list)) = &mut script.kind {
        list.items.extend(words.into_iter().map(|word| to_value(word.into())));
    }
}

/// The commands that give a partition the task's name and flags.
fn marks(task: &proto::Parted, partition: &Partition) -> Vec<String> {
    let number = task.number.unwrap_or(1).to_string();
    let mut script = Vec::new();
    if let Some(name) = task.name.as_ref().filter(|name| **name != partition.name) {
        script.extend(["name".into(), number.clone(), format!("\"{name}\"")]);
    }
    // In a GPT, `boot` and `esp` are one flag under two names.
    let is_twin = |flag: &String| ["boot", "esp"].contains(&flag.as_str());
    let is_wanted = |flag: &String| task.flags.contains(flag) || (is_twin(flag) && task.flags.iter().any(is_twin));
    let off = partition.flags.iter().filter(|flag| !task.flags.is_empty() && !is_wanted(flag) && !flag.contains('='));
    let boot = "boot".to_owned();
    let implied = (task.flags.iter().any(|flag| flag == "esp") && !task.flags.contains(&boot)).then_some(&boot);
    let on = implied.into_iter().chain(&task.flags).filter(|flag| !partition.flags.contains(flag));
    for (flag, state) in off.map(|flag| (flag, "off")).chain(on.map(|flag| (flag, "on"))) {
        script.extend(["set", &number, flag, state].map(Into::into));
    }
    script
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_shows_through_a_raid_member_is_never_changed() {
        let printed = "BYT;\n/dev/sdb:100B:scsi:512:512:gpt:Disk:;\n1:1B:50B:50B:ext4:data:;\n";
        let decide = |task: &proto::Parted, contents: &[&str]| {
            let device = Device { contents: contents.iter().map(|kind| (*kind).into()).collect(), ..Device::default() };
            let seen = Observed { device, table: Table::parse(printed).unwrap(), occupant: None };
            task.decide(&seen, &mut Report::default()).map(|changes| changes.len()).ok()
        };
        let (part_start, part_end, state) = (Some("0%".into()), Some("100%".into()), Some(State::Present.into()));
        let first = proto::Parted { number: Some(1), part_start, part_end, state, ..Default::default() };
        assert_eq!(decide(&first, &["linux_raid_member"]), Some(0));
        for task in [
            proto::Parted { state: Some(State::Absent.into()), ..first.clone() },
            proto::Parted { flags: vec!["boot".into()], ..first.clone() },
            proto::Parted { name: Some("other".into()), ..first.clone() },
        ] {
            assert_eq!([decide(&task, &[]), decide(&task, &["linux_raid_member"])], [Some(1), None]);
        }
    }
}
