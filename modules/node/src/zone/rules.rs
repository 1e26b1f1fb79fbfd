//! The part that changes the zones: the running and the stored settings each by their own steps.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{Healable, StateModule};
use hostwright_core_modules::driver::report::Report;
use hostwright_core_modules::firewall::rule::{self, Rule};
use hostwright_core_modules::firewall::zones::Zones;
use hostwright_core_modules::firewall::{self, View};
use hostwright_core_modules::live;
use hostwright_core_modules::system::read_or_empty;
use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::stake::Stake;
use hostwright_host::step::Step;
use hostwright_host::text::assigned;
use hostwright_host::{Context, Environment, program};
use hostwright_proto as proto;

use super::profiles::{self, Profile};
use super::spared::Spared;
use crate::Nodes;
use crate::trial::{self, Trial};

const RELOAD: &str = "firewall-cmd --reload";
const BESIDE_UFW: &str = "ufw is on as well, and drops what it does not allow itself: run `ufw disable`";
const LOSSES_NAMED: usize = 10;

#[derive(Default)]
pub(crate) struct Observed {
    /// With the zones of NetworkManager's profiles.
    pub(super) stored: Zones,
    /// `None` if firewalld is stopped.
    pub(super) running: Option<Zones>,
    pub(super) profiles: Vec<Profile>,
    pub(super) spared: Spared,
    pub(super) agent_port: Option<u16>,
    pub(super) has_ufw_on: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    /// With the steps that undo all the others.
    BeginTrial(Vec<Step>),
    Run(Step),
    AwaitVerdict,
}

impl StateModule<Nodes> for proto::ZoneRules {
    type Observed = Observed;
    type Change = Action;
    type Returns = proto::FirewallZoneResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        if !nix::unistd::geteuid().is_root() {
            refuse!("only root can change the firewall: set `become: true`");
        } else if program::find("firewall-cmd", context).is_none() {
            return Err(Failure::lacks_program("firewall-cmd", "firewalld is not installed on this host".into()));
        } else if self.trial.is_some() {
            trial::await_others(context)?;
        }
        let runs = firewall::firewalld_runs(context)?;
        let view = if runs { View::Stored } else { View::Offline };
        let (mut stored, profiles) = (Zones::read(view, &self.rules, context)?, profiles::read(context)?);
        profiles.iter().for_each(|profile| profile.overrule(&mut stored));
        let running = runs.then(|| Zones::read(View::Running, &self.rules, context)).transpose()?;
        check_new(&self.rules, &stored, view, context)?;
        let spared = Spared::observe(self, view, &Vec::from_iter(running.iter().chain([&stored])), context)?;
        let agent_port = self.trial.as_ref().and_then(|_| context.link.reserved().ok()?.agent_port);
        let ufw = read_or_empty("/etc/ufw/ufw.conf")?;
        let has_ufw_on = assigned(&ufw, "ENABLED") == Some("yes") && program::find("ufw", context).is_some();
        Ok(Observed { stored, running, profiles, spared, agent_port, has_ufw_on })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Action>> {
        let stored = wanted(self, seen, &seen.stored);
        let view = if seen.running.is_some() { View::Stored } else { View::Offline };
        let (mut steps, profiles_there) = stored_steps(seen, &seen.stored, &stored, view);
        let (mut undo, mut profiles_back) = stored_steps(seen, &stored, &seen.stored, view);
        report.returns.reloaded = Some(false);
        match &seen.running {
            None => {
                steps.extend(profiles_there);
                // Without a trial, the next part starts it.
                steps.extend(self.trial.as_ref().map(|_| Step::new("systemctl start").arg(super::UNIT)));
                profiles_back.insert(0, Step::new("systemctl disable --no-reload --now").arg(super::UNIT));
                undo.splice(..0, profiles_back);
            }
            Some(running) if needs_reload(running, &wanted(self, seen, running)) => {
                steps.extend([Step::new(RELOAD)].into_iter().chain(profiles_there));
                report.returns.reloaded = Some(true);
                report.warnings.push(reload_warning(running, &seen.stored, &stored, &seen.profiles));
                // The reload also puts in force what was only stored, which may be what shuts the controller out.
                let mut before = seen.stored.clone();
                let targets = running.rules.iter().filter(|one| one.kind == rule::TARGET);
                targets.filter(|one| seen.stored.names.contains(&one.zone)).for_each(|one| before.put(one));
                let files_back = stored_steps(seen, &stored, &before, view).0;
                undo = [profiles_back, files_back, vec![Step::new(RELOAD)], before.steps_to(running, View::Running)]
                    .concat();
            }
            Some(running) => {
                let mut wanted = wanted(self, seen, running);
                // NetworkManager has put these into the default zone, and would do so again.
                for profile in seen.profiles.iter().filter(|profile| profile.zone.is_empty()) {
                    let is_dropped = profile.zone_in(&wanted).is_empty();
                    wanted
                        .rules
                        .extend(running.rules.iter().filter(|one| is_dropped && profile.is_about(one)).cloned());
                }
                steps = [steps, running.steps_to(&wanted, View::Running), profiles_there].concat();
                undo = [profiles_back, wanted.steps_to(running, View::Running), undo].concat();
            }
        }
        report.warnings.extend(agent_warning(self, seen, &stored));
        if seen.has_ufw_on {
            report.warnings.push(BESIDE_UFW.into());
        }
        let mut actions = Vec::from_iter(steps.into_iter().map(Action::Run));
        if self.trial.is_some() && !actions.is_empty() {
            actions.insert(0, Action::BeginTrial(undo));
            actions.push(Action::AwaitVerdict);
        }
        Ok(actions)
    }

    fn effects(&self, action: &Action, _: &Observed, _: &Context) -> Vec<Effect> {
        let Action::Run(step) = action else { return Vec::new() };
        let claim = resource("firewalld", "zones");
        let effect = if *step == Step::new(RELOAD) { Effect::restart(claim) } else { Effect::update(claim) };
        // A history has firewalld's own settings, and not NetworkManager's profiles.
        let effect = if step.tool() == "nmcli" { effect.irreversible() } else { effect.journalled() };
        vec![effect.because(format!("it takes `{}`", step.line())).shown_as(step.diff())]
    }

    fn at_stake(&self, action: &Action, seen: &Observed, _: &Context) -> Vec<Stake> {
        match action {
            Action::Run(step) if step.tool() == "systemctl" => vec![Stake::of(&Claim::UnitState(super::UNIT.into()))],
            Action::Run(_) => live::zone_stakes(self, seen.running.is_some()),
            Action::BeginTrial(_) | Action::AwaitVerdict => Vec::new(),
        }
    }

    fn apply(&self, action: &Action, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        let trial = self.trial.as_deref().map(Trial::named).transpose()?;
        match (action, trial) {
            (Action::Run(step), None) => run(step, door),
            (Action::Run(step), Some(trial)) => run(step, door).map_err(|failure| trial.abandon(failure, door)),
            (Action::BeginTrial(undo), Some(trial)) => trial.begin(undo, self.undo_after, door),
            (_, trial) => {
                trial.iter().for_each(|trial| trial.finish_changes(door));
                Ok(())
            }
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let zones = self.zones.iter().map(|zone| resource(firewall::STORED, format!("zone {zone}")));
        let rules = self.rules.iter().flat_map(|one| {
            let place = format!("zone {}", one.zone);
            let name = match one.kind.as_str() {
                rule::TARGET => format!("target of {place}"),
                rule::MASQUERADE => firewall::setting_name(&one.kind, None, Some(&place)),
                _ => firewall::setting_name(&one.kind, Some(&one.value), (!rule::is_binding(one)).then_some(&*place)),
            };
            [firewall::STORED, firewall::RUNNING].map(|view| resource(view, &name))
        });
        let rest = self.exclusive.iter().map(|zone| resource(firewall::OTHER_RULES, format!("zone {zone}")));
        zones.chain(rules).chain(rest).collect()
    }
}

impl Healable<Nodes> for proto::ZoneRules {
    fn healing(&self) -> Healing {
        Healing::Repaired
    }

    fn withheld(&self, action: &Action, _: &Observed) -> Option<&'static str> {
        (*action == Action::Run(Step::new(RELOAD))).then_some("a reload of firewalld can cut pods off")
    }

    fn parts(&self) -> Vec<Self> {
        let mut parts =
            Vec::from_iter(self.zones.iter().map(|zone| Self { zones: vec![zone.clone()], ..Self::default() }));
        parts.extend(self.rules.iter().map(|rule| Self { rules: vec![rule.clone()], ..Self::default() }));
        parts.extend(pruning(self));
        parts
    }
}

/// The task's `exclusive` alone, if it has that.
pub(super) fn pruning(task: &proto::ZoneRules) -> Option<proto::ZoneRules> {
    let listed = [&task.rules[..], &task.listed].concat();
    Some(proto::ZoneRules { exclusive: Some(task.exclusive.clone()?), listed, ..Default::default() })
}

fn wanted(task: &proto::ZoneRules, seen: &Observed, found: &Zones) -> Zones {
    let mut zones = found.clone();
    seen.spared.prune(task, &mut zones);
    task.zones.iter().for_each(|zone| zones.ensure(zone));
    task.rules.iter().for_each(|rule| zones.put(rule));
    zones
}

/// The steps for firewalld's files, and those for NetworkManager's profiles.
fn stored_steps(seen: &Observed, from: &Zones, to: &Zones, view: View) -> (Vec<Step>, Vec<Step>) {
    let [files_from, files_to] = [from, to].map(|zones| {
        let is_in_file = |rule: &&Rule| !seen.profiles.iter().any(|profile| profile.is_about(rule));
        Zones { names: zones.names.clone(), rules: zones.rules.iter().filter(is_in_file).cloned().collect() }
    });
    let moved = seen.profiles.iter().filter(|profile| profile.zone_in(from) != profile.zone_in(to));
    (files_from.steps_to(&files_to, view), moved.map(|profile| profile.step_to(profile.zone_in(to))).collect())
}

fn needs_reload(running: &Zones, wanted: &Zones) -> bool {
    wanted.beyond(running).iter().any(|rule| rule.kind == rule::TARGET)
}

fn reload_warning(running: &Zones, stored: &Zones, wanted: &Zones, profiles: &[Profile]) -> String {
    let unstored = Zones { names: Vec::new(), rules: running.beyond(stored) };
    let mut lost = unstored.beyond(wanted);
    lost.retain(|rule| !profiles.iter().any(|profile| profile.is_about(rule)));
    let named = |Rule { zone, kind, value }: &Rule| format!("{kind} {value} in {zone}");
    let lost = Vec::from_iter(lost.iter().take(LOSSES_NAMED).map(named)).join(", ");
    let losses = if lost.is_empty() { lost } else { format!(", and drops what is not stored: {lost}") };
    format!("a new zone or target needs a reload of firewalld. Up to firewalld 1.3 that flushes iptables{losses}")
}

/// A run over SSH proves nothing about the agent's port.
fn agent_warning(task: &proto::ZoneRules, seen: &Observed, wanted: &Zones) -> Option<String> {
    let (port, zone) = (u32::from(seen.agent_port?), task.zones.first()?);
    let is_open = [rule::of_ports(zone, (port, port), "tcp"), rule::new(zone, rule::TARGET, "ACCEPT")]
        .iter()
        .any(|one| wanted.has(one));
    let gets_traffic = |running| wanted.beyond(running).iter().any(|one| rule::is_binding(one) && one.zone == *zone);
    (!is_open && seen.running.as_ref().is_none_or(gets_traffic)).then(|| {
        format!("the zone {zone} does not open the agent's port: add {port}/tcp, or run `hostwright enroll` again")
    })
}

/// Has firewalld judge the names and rich rules that are about to be added.
fn check_new(rules: &[Rule], stored: &Zones, view: View, context: &Context) -> Result<()> {
    let new = |kind| rules.iter().filter(move |one| one.kind == kind && !stored.has(one));
    if new("service").next().is_some() {
        let known = view.tool().arg("--get-services").check(context)?;
        if let Some(unknown) = new("service").find(|one| !known.split_whitespace().any(|name| name == one.value)) {
            refuse!("firewalld has no service '{}': `firewall-cmd --get-services` lists them", unknown.value);
        }
    }
    for Rule { value, .. } in new(rule::RICH) {
        // Any zone that exists will do. With none, firewalld 1 may put a remark before its answer.
        let output = view.tool().args(["--zone=trusted", &format!("--query-rich-rule={value}")]).run(context)?;
        if !["yes", "no"].contains(&output.stdout.trim()) {
            refuse!("firewalld does not take the rich rule '{value}': {}", output.complaint());
        }
    }
    Ok(())
}

/// Given several values, firewall-cmd succeeds if one of them does.
fn run(step: &Step, context: &Context) -> Result<()> {
    let output = step.run(context)?;
    let is_harmless = |line: &str| ["ALREADY_", "NOT_ENABLED"].iter().any(|code| line.contains(code));
    let is_fault =
        |line: &str| (line.starts_with("Error: ") || line.starts_with("Warning: INVALID")) && !is_harmless(line);
    if output.rc != 0 || output.stderr.lines().any(is_fault) {
        refuse!("`{}` failed: {}", step.line(), output.complaint());
    }
    Ok(())
}
