//! All of firewalld's zones at once, for a task that changes many settings. Their files go back as paths.

use hostwright_host::Context;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::stake::Stake;
use hostwright_host::step::Step;
use hostwright_proto::{Subject, ZoneRules};

use super::firewalld::{runs, stopped, take, zone_files};
use super::{Kind, Move, Properties, Undoing, is_resource, name, resource_kind};
use crate::firewall::zones::Zones;
use crate::firewall::{View, rule};

const RUNNING: &str = "all of firewalld's running";
const STORED: &str = "all of firewalld's stored";
const WITH_POLICIES: &str = "zones and policies";
/// Their programs bind and release interfaces all the time.
const OF_OTHERS: [&str; 5] = ["docker", "policy:docker", "libvirt", "policy:libvirt", "nm-shared"];

/// What a change to any of the zones puts at stake.
pub fn zone_stakes(task: &ZoneRules, is_running: bool) -> Vec<Stake> {
    let named = task.zones.iter().chain(task.rules.iter().map(|rule| &rule.zone));
    let mut stakes = zone_files(&Vec::from_iter(named.map(String::as_str)));
    if is_running {
        let name = if rule::has_policies(&task.rules) { WITH_POLICIES } else { "zones" };
        stakes.extend([RUNNING, STORED].map(|view| Stake::live(resource(view, name), None)));
    }
    stakes
}

pub(super) struct AllZones;

impl Kind for AllZones {
    fn knows(&self, claim: &Claim) -> bool {
        is_resource(claim, &[RUNNING, STORED])
    }

    /// Each zone, with a line for each of its settings.
    fn read(&self, subject: &Subject, context: &Context) -> Result<Properties> {
        if !runs(context)? {
            return Ok(stopped());
        }
        let zones = Zones::read_with(view(subject), name(subject) == WITH_POLICIES, context)?;
        let mut all = Properties::new();
        for zone in zones.names.iter().filter(|zone| !OF_OTHERS.iter().any(|other| zone.starts_with(other))) {
            let own = zones.rules.iter().filter(|rule| rule.zone == *zone);
            let mut lines = Vec::from_iter(own.map(|rule| format!("{} {}\n", rule.kind, rule.value)));
            lines.sort();
            all.insert(zone.clone(), lines.concat());
        }
        Ok(all)
    }

    /// Each listing starts Python, so the views are asked for side by side.
    fn read_all(&self, subjects: &[&Subject], context: &Context) -> Option<Result<Vec<Properties>>> {
        std::thread::scope(|scope| {
            let start = |subject| std::thread::Builder::new().spawn_scoped(scope, move || self.read(subject, context));
            let readers = Vec::from_iter(subjects.iter().copied().map(start));
            readers.into_iter().map(|reader| reader.ok()?.join().ok()).collect()
        })
    }

    fn is_edited(&self, left: &Properties, now: &Properties) -> bool {
        *left != stopped() && *now != stopped()
    }

    /// The stored ones come first, since a zone or a target gets into the running firewall only by a reload.
    fn set(&self, moves: &[Move], _: &Undoing, door: &Door) -> Result<()> {
        if !runs(door)? {
            return Ok(());
        }
        for turn in [View::Stored, View::Running] {
            for change in moves.iter().filter(|change| view(change.subject) == turn && *change.wanted != stopped()) {
                let (mut now, wanted) = (zones(&self.read(change.subject, door)?), zones(change.wanted));
                let needs_reload =
                    now.names != wanted.names || wanted.beyond(&now).iter().any(|one| one.kind == rule::TARGET);
                if turn == View::Running && needs_reload {
                    Step::new("firewall-cmd --reload").check(door)?;
                    now = zones(&self.read(change.subject, door)?);
                }
                take(&now.steps_to(&wanted, turn), door)?;
            }
        }
        Ok(())
    }
}

fn view(subject: &Subject) -> View {
    if resource_kind(subject) == RUNNING { View::Running } else { View::Stored }
}

fn zones(properties: &Properties) -> Zones {
    // A policy comes after the zones that it names.
    let (policies, zones): (Vec<String>, _) =
        properties.keys().cloned().partition(|name| name.starts_with(rule::POLICY));
    let mut all = Zones { names: [zones, policies].concat(), rules: Vec::new() };
    for (zone, lines) in properties {
        let settings = lines.lines().filter_map(|line| line.split_once(' '));
        all.rules.extend(settings.map(|(kind, value)| rule::new(zone, kind, value)));
    }
    all
}
