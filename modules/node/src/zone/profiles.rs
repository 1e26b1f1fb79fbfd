//! NetworkManager's profiles. A profile's zone overrules firewalld's files whenever its interface comes up.

use std::path::Path;

use hostwright_core_modules::firewall::rule::{self, Rule};
use hostwright_core_modules::firewall::zones::Zones;
use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use hostwright_host::{Context, program};

/// NetworkManager makes up profiles here for the interfaces of other programs, and forgets them at a reboot.
const GENERATED: &str = "/run/NetworkManager/system-connections/";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Profile {
    pub(super) interface: String,
    pub(super) uuid: String,
    /// Empty for the default zone.
    pub(super) zone: String,
}

pub(super) fn read(context: &Context) -> Result<Vec<Profile>> {
    if !Path::new("/run/NetworkManager").exists() || program::find("nmcli", context).is_none() {
        return Ok(Vec::new());
    }
    // It prints nothing if NetworkManager is stopped.
    let active = Step::new("nmcli --get-values DEVICE,UUID,FILENAME connection show --active").run(context)?.stdout;
    let mut profiles = Vec::new();
    for line in active.lines() {
        if let [interface, uuid, file] = Vec::from_iter(line.splitn(3, ':'))[..]
            && file.strip_prefix(GENERATED).map_or(!file.is_empty(), |name| name.starts_with("netplan-"))
        {
            let zone = Step::new("nmcli --get-values connection.zone connection show uuid").arg(uuid).check(context)?;
            profiles.push(Profile { interface: interface.into(), uuid: uuid.into(), zone: zone.trim().into() });
        }
    }
    Ok(profiles)
}

impl Profile {
    pub(super) fn is_about(&self, rule: &Rule) -> bool {
        rule.kind == rule::INTERFACE && rule.value == self.interface
    }

    /// Puts the profile's word in place of the files'.
    pub(super) fn overrule(&self, stored: &mut Zones) {
        stored.rules.retain(|rule| !self.is_about(rule));
        if !self.zone.is_empty() {
            stored.rules.push(rule::new(&self.zone, rule::INTERFACE, &self.interface));
        }
    }

    pub(super) fn zone_in<'a>(&self, zones: &'a Zones) -> &'a str {
        zones.rules.iter().find(|rule| self.is_about(rule)).map_or("", |rule| &rule.zone)
    }

    pub(super) fn step_to(&self, zone: &str) -> Step {
        Step::new("nmcli connection modify uuid").args([&self.uuid, "connection.zone", zone])
    }
}
