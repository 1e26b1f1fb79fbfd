//! One setting of firewalld's, running or stored.
//!
//! The stored ones are in files that go back as paths. The daemon is told all the same, since it takes seconds to notice
//! a file, and would meanwhile write its own copy back with the next change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hostwright_host::Context;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::failure::{Attempt, Result};
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::step::Step;
use hostwright_ostext::from_os;
use hostwright_proto::Subject;

use super::{Kind, Move, Properties, Undoing, is_resource, name, properties, resource_kind, units, value};
use crate::firewall::rule;
use crate::firewall::{DEFAULT_ZONE, RUNNING, STORED, View, firewalld_bus as bus};
use crate::storage::device::entries;
use crate::system::read_or_empty;

pub(super) const UNIT: &str = "firewalld.service";
const SETTINGS: &str = "/etc/firewalld";
const FOLDERS: [&str; 2] = ["zones", "policies"];

pub(super) struct Firewalld;

impl Kind for Firewalld {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &[RUNNING, STORED])
    }

    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        if !runs(context)? {
            return Ok(stopped());
        }
        Setting::of(subject, context)?.read(context)
    }

    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        *left != stopped() && *now != stopped()
    }

    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        if !runs(door)? {
            return Ok(());
        }
        for change in moves.iter().filter(|change| *change.wanted != stopped()) {
            let setting = Setting::of(change.subject, door)?;
            let now = setting.read(door)?;
            if now != *change.wanted {
                take(&setting.steps(&now, change.wanted), door)?;
            }
        }
        Ok(())
    }
}

/// The files of every zone and policy, and of these new zones. Each is named, whether or not it exists, so that it goes
/// back after the daemon has last written it.
pub(crate) fn zone_files(new: &[&str]) -> Vec<Stake> {
    let mut files = Vec::from_iter(new.iter().map(|zone| match rule::holder(zone) {
        ("zone", name) => format!("zones/{name}.xml"),
        (_, name) => format!("policies/{name}.xml"),
    }));
    for (root, folder) in ["/usr/lib/firewalld", SETTINGS].into_iter().flat_map(|root| FOLDERS.map(|own| (root, own))) {
        let names = entries(&Path::new(root).join(folder)).filter_map(|path| path.file_name().map(from_os));
        files.extend(names.filter(|name| name.ends_with(".xml")).map(|name| format!("{folder}/{name}")));
    }
    let paths = files.iter().flat_map(|file| ["", ".old"].map(|end| format!("{SETTINGS}/{file}{end}")));
    paths.map(|path| Stake::path(path, Reach::Content)).collect()
}

/// firewalld keeps a copy of each file that it replaces. The steps of an undo leave those copies as they are.
pub(super) fn take(steps: &[Step], door: &Door) -> Result<()> {
    let copies = || {
        let all = FOLDERS.iter().flat_map(|folder| entries(&Path::new(SETTINGS).join(folder)));
        let old = all.filter(|path| path.extension().is_some_and(|end| end == "old"));
        BTreeMap::from_iter(old.filter_map(|path| Some((path.clone(), read_or_empty(path).ok()?))))
    };
    let before = copies();
    steps.iter().try_for_each(|step| step.check(door).map(drop))?;
    for (path, text) in copies() {
        match before.get(&path) {
            Some(old) if *old == text => {}
            Some(old) => door.leave_mark(&path, old).cannot("write", &path)?,
            None => drop(door.remove_mark(&path).cannot("remove", &path)?),
        }
    }
    Ok(())
}

pub(super) fn runs(context: &Context) -> Result<bool> {
    Ok(units::state(UNIT, context)? == units::ACTIVE)
}

/// How anything of firewalld's reads while there is no daemon to ask.
pub(super) fn stopped() -> Properties {
    properties(&[("firewalld", "stopped")])
}

struct Setting<'a> {
    view: View,
    /// As in `--add-KIND`, or `zone` or `target`.
    kind: &'a str,
    value: &'a str,
    /// Empty for an interface or a source that may be in any.
    zone: String,
}

impl<'a> Setting<'a> {
    fn of(subject: &'a Subject, context: &Context) -> Result<Self> {
        let view = if resource_kind(subject) == RUNNING { View::Running } else { View::Stored };
        let (kind, value, place) = parse(name(subject));
        let zone = match place {
            DEFAULT_ZONE => bus::default_zone(context).map_or_else(|| view.default_zone(context), Ok)?,
            _ => place.strip_prefix("zone ").unwrap_or(place).into(),
        };
        Ok(Self { view, kind, value, zone })
    }

    fn in_zone(&self, zone: &str) -> Step {
        self.view.tool().arg(format!("--zone={zone}"))
    }

    /// A question about a zone that does not exist fails, and such a zone has nothing.
    fn read(&self, context: &Context) -> Result<Properties> {
        let Self { view, kind, value, zone } = self;
        let ask = |step: Step| step.run(context).map(|said| if said.rc == 0 { said.stdout } else { String::new() });
        let is_stored = *view == View::Stored;
        let is_there = match *kind {
            "zone" => view.tool().arg("--get-zones").check(context)?.split_whitespace().any(|own| own == zone),
            "target" => return Ok(properties(&[("target", ask(self.in_zone(zone).arg("--get-target"))?.trim())])),
            "interface" | "source" => {
                let quick = match (*kind, is_stored) {
                    ("source", _) => bus::zone_of(is_stored, "getZoneOfSource", value, context),
                    (_, false) => bus::zone_of(is_stored, "getZoneOfInterface", value, context),
                    // Only the program asks NetworkManager.
                    (_, true) => None,
                };
                let zone = quick.map_or_else(|| ask(view.tool().arg(format!("--get-zone-of-{kind}={value}"))), Ok)?;
                return Ok(properties(&[("zone", zone.trim())]));
            }
            // firewalld joins ranges, so a part of this one may have been open before.
            "port" if value.contains('-') && rule::ports(&rule::new(zone, kind, value)).is_some() => {
                let quick = bus::ports(zone, is_stored, context);
                let all = quick.map_or_else(|| ask(self.in_zone(zone).arg("--list-ports")), Ok)?;
                let open = ports(&all, protocol(value)).intersection(&ports(value, protocol(value))).copied().collect();
                return Ok(properties(&[("open", &ranges(&open, protocol(value)).join(" "))]));
            }
            _ => match bus::query(zone, is_stored, &bus::query_method(kind), &self.parts(), context) {
                Some(answer) => answer,
                None => ask(self.in_zone(zone).arg(self.option("query")))?.trim() == "yes",
            },
        };
        Ok(properties(&[("state", if is_there { "present" } else { "" })]))
    }

    /// Its value as D-Bus takes it.
    fn parts(&self) -> Vec<&str> {
        let part = |name: &str| self.value.split_once(name).map_or("", |(_, rest)| rest);
        let number = |name: &str| part(name).split(':').next().unwrap_or_default();
        match self.kind {
            _ if self.value.is_empty() => Vec::new(),
            "port" => self.value.split('/').collect(),
            "forward-port" => vec![number("port="), number(":proto="), number(":toport="), part(":toaddr=")],
            _ => vec![self.value],
        }
    }

    fn option(&self, verb: &str) -> String {
        format!("--{verb}-{}{}{}", self.kind, if self.value.is_empty() { "" } else { "=" }, self.value)
    }

    fn steps(&self, now: &Properties, wanted: &Properties) -> Vec<Step> {
        let in_zone = self.in_zone(&self.zone);
        if now.contains_key("open") || wanted.contains_key("open") {
            let protocol = protocol(self.value);
            let [now, wanted] = [now, wanted].map(|state| ports(value(state, "open"), protocol));
            // A range is added whole, since firewalld joins only those that overlap.
            let lacking = ranges(&wanted, protocol).into_iter().filter(|range| !ports(range, protocol).is_subset(&now));
            let additions = lacking.map(|range| format!("--add-port={range}"));
            let removals =
                ranges(&(&now - &wanted), protocol).into_iter().map(|range| format!("--remove-port={range}"));
            return additions.chain(removals).map(|option| in_zone.clone().arg(option)).collect();
        }
        vec![match (self.kind, wanted.is_empty()) {
            ("zone", true) => self.view.tool().arg(format!("--delete-zone={}", self.zone)),
            ("zone", false) => self.view.tool().arg(format!("--new-zone={}", self.zone)),
            ("target", true) => return Vec::new(),
            ("target", false) => in_zone.arg(format!("--set-target={}", value(wanted, "target"))),
            ("interface" | "source", true) => self.in_zone(value(now, "zone")).arg(self.option("remove")),
            ("interface" | "source", false) => self.in_zone(value(wanted, "zone")).arg(self.option("change")),
            (_, true) => in_zone.arg(self.option("remove")),
            (_, false) => in_zone.arg(self.option("add")),
        }]
    }
}

/// The kind, the value and the place in a claim's name.
fn parse(name: &str) -> (&str, &str, &str) {
    if let Some(place) = name.strip_prefix("target of ") {
        return ("target", "", place);
    }
    if name.starts_with("zone ") {
        return ("zone", "", name);
    }
    let (setting, place) = name.rsplit_once(" in ").unwrap_or((name, ""));
    let (kind, value) = setting.split_once(' ').unwrap_or((setting, ""));
    (kind, value, place)
}

fn protocol(range: &str) -> &str {
    range.rsplit('/').next().unwrap_or_default()
}

/// Each port of one protocol in a list such as `22/tcp 8000-8010/udp`.
fn ports(list: &str, protocol: &str) -> BTreeSet<u32> {
    let own = list.split_whitespace().filter_map(|range| range.strip_suffix(protocol)?.strip_suffix('/'));
    own.filter_map(rule::range).flat_map(|(first, last)| first..=last).collect()
}

fn ranges(ports: &BTreeSet<u32>, protocol: &str) -> Vec<String> {
    let ports = Vec::from_iter(ports.iter().copied());
    let runs = ports.chunk_by(|port, next| port + 1 == *next);
    runs.map(|run| rule::of_ports("", (run[0], run[run.len() - 1]), protocol).value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_says_which_setting_it_is() {
        let cases = [
            ("port 80/tcp in the default zone", ("port", "80/tcp", DEFAULT_ZONE)),
            ("masquerade in zone dmz", ("masquerade", "", "zone dmz")),
            ("rich-rule rule log prefix=\"a in b\" in zone x", ("rich-rule", "rule log prefix=\"a in b\"", "zone x")),
            ("interface eth0", ("interface", "eth0", "")),
            ("target of zone dmz", ("target", "", "zone dmz")),
            ("zone dmz", ("zone", "", "zone dmz")),
        ];
        for (name, expected) in cases {
            assert_eq!(parse(name), expected);
        }
    }

    #[test]
    fn a_port_that_was_open_before_its_range_stays_open() {
        let setting = Setting { view: View::Running, kind: "port", value: "1-1024/tcp", zone: "public".into() };
        let steps = setting.steps(&properties(&[("open", "1-1024/tcp")]), &properties(&[("open", "22/tcp")]));
        let expected = ["1-21", "23-1024"].map(|range| format!("firewall-cmd --zone=public --remove-port={range}/tcp"));
        assert_eq!(Vec::from_iter(steps.iter().map(Step::line)), expected);
    }
}
