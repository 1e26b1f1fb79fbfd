//! `hostwright.node.firewall_zone`. Its `rules` part reads firewalld's zones and NetworkManager's `profiles`, plans
//! the steps there and back, and puts the change on `trial`. `spared` is what `exclusive` leaves alone.

mod presets;
mod profiles;

mod rules;
mod spared;
#[cfg(test)]
mod tests;

use hostwright_core_modules::driver::recipe::Recipe;
use hostwright_core_modules::firewall::rule;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::{Context, program};
use hostwright_proto as proto;
use proto::detail::Module as Detail;
use proto::firewall_zone::Preset;
use proto::firewalld::Target;
use proto::task::Module as Task;

use super::packages::{self, Need};
use super::trial;
use crate::{Nodes, network_manager, parts};

const FIREWALLD: Need = Need { program: "firewall-cmd", deb: "firewalld", rpm: "firewalld" };
const UNIT: &str = "firewalld.service";
/// What `policy-rc.d` answers to keep a package from starting its service.
const DO_NOT_START: i64 = 101;

impl Recipe<Nodes> for proto::FirewallZone {
    type Returns = proto::FirewallZoneResult;

    fn parts(&self, context: &Context) -> Result<Vec<proto::Task>> {
        let rules = rules_of(self)?;
        let mut parts = packages::for_programs(self.source.as_ref(), "firewalld", &[FIREWALLD], context)?;
        for part in &mut parts {
            // Ubuntu's package would start the firewall before it has any of the rules, and with no way back.
            if let Some(Task::Apt(apt)) = &mut part.module {
                apt.policy_rc_d = Some(DO_NOT_START);
            }
        }
        // Both families' packages enable it, and the rules may yet be refused: a reboot must not start it then.
        if program::find(FIREWALLD.program, context).is_none() {
            parts.push(
                proto::Systemd { name: Some(UNIT.into()), enabled: Some(false), ..Default::default() }.into_task(),
            );
        }
        if self.presets().any(|preset| preset == Preset::Calico) {
            parts.extend(network_manager::part(context));
        }
        // A trial takes in the whole change. A pin has `exclusive` apart, so that it can be suspended alone.
        let pruning = rules::pruning(&rules).filter(|_| self.trial.is_none());
        let exclusive = rules.exclusive.clone().filter(|_| pruning.is_none());
        parts.push(proto::ZoneRules { exclusive, ..rules }.into_task());
        parts.extend(pruning.map(proto::ZoneRules::into_task));
        parts.push(parts::running(UNIT));
        Ok(parts)
    }

    fn returns(&self, details: Vec<Detail>, _: &Context) -> Self::Returns {
        let of_rules = |detail| if let Detail::ZoneRules(returns) = detail { Some(returns) } else { None };
        details.into_iter().find_map(of_rules).unwrap_or_default()
    }
}

fn rules_of(task: &proto::FirewallZone) -> Result<proto::ZoneRules> {
    let zone = task.name();
    if zone.is_empty() || zone.starts_with('-') || !zone.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    {
        refuse!("a zone's name has only letters, digits, '_' and '-', and '{zone}' does not");
    }
    trial::check_window(task.undo_after())?;
    let mut given = Vec::from_iter(task.presets().flat_map(|preset| presets::rules(preset, zone)));
    for (kind, values) in [
        (rule::PORT, &task.ports),
        ("service", &task.services),
        ("protocol", &task.protocols),
        (rule::RICH, &task.rich_rules),
        (rule::SOURCE, &task.sources),
        (rule::INTERFACE, &task.interfaces),
    ] {
        given.extend(values.iter().map(|value| rule::new(zone, kind, value.trim())));
    }
    given.extend(task.masquerade.map(|on| rule::new(zone, rule::MASQUERADE, if on { "yes" } else { "no" })));
    let target = match task.target() {
        Target::Unspecified => None,
        Target::Default => Some("default"),
        Target::Accept => Some("ACCEPT"),
        Target::Drop => Some("DROP"),
        Target::Reject => Some("REJECT"),
    };
    given.extend(target.map(|target| rule::new(zone, rule::TARGET, target)));

    let mut rules: Vec<rule::Rule> = Vec::new();
    for one in given {
        let one = rule::checked(one)?;
        if let Some(other) = rules.iter().find(|other| rule::excludes(&one, other)) {
            refuse!("{} cannot be in both the zone {} and, for its preset, {}", one.value, one.zone, other.zone);
        } else if !rules.contains(&one) {
            rules.push(one);
        }
    }
    Ok(proto::ZoneRules {
        zones: vec![zone.into()],
        rules,
        exclusive: task.exclusive().then(|| zone.into()),
        undo_after: if task.trial.is_some() { task.undo_after() } else { 0 },
        trial: task.trial.clone(),
        listed: Vec::new(),
    })
}
