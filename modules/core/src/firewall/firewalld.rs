//! `firewalld`. The running and the stored settings are asked and changed apart, so that nothing needs a reload.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::stake::Stake;
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment, program};
use hostwright_proto as proto;
use proto::firewalld::{State, Target};

use super::firewalld_bus as bus;
use super::firewalld_claims::{DEFAULT_ZONE, RUNNING, STORED, setting_name};
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::live;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Running,
    Stored,
    /// The stored settings, while firewalld is stopped.
    Offline,
}

impl View {
    pub fn tool(self) -> Step {
        Step::new(match self {
            Self::Running => "firewall-cmd",
            Self::Stored => "firewall-cmd --permanent",
            Self::Offline => "firewall-offline-cmd",
        })
    }

    /// An option's name, such as `add-port`.
    pub fn option(self, verb: &str, kind: &str) -> String {
        // Offline, `--remove-service` is an old option that knows no zones.
        let is_old = (self, verb, kind) == (Self::Offline, "remove", "service");
        format!("{verb}-{kind}{}", if is_old { "-from-zone" } else { "" })
    }

    pub fn default_zone(self, context: &Context) -> Result<String> {
        let view = if self == Self::Offline { self } else { Self::Running };
        Ok(view.tool().arg("--get-default-zone").check(context)?.trim().into())
    }
}

/// What a task is about.
enum Subject {
    Zone,
    Target(&'static str),
    Setting(Setting),
}

struct Setting {
    /// As in `--add-KIND`.
    kind: &'static str,
    /// A switch has none.
    value: Option<String>,
    /// The same for D-Bus.
    parts: Vec<String>,
}

pub struct Observed {
    zone: String,
    /// Each view that the task asks for, and whether it has the subject.
    views: Vec<(View, bool)>,
}

impl StateModule for proto::Firewalld {
    type Observed = Observed;
    type Change = (View, Step);
    type Returns = proto::FirewalldResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let subject = subject(self)?;
        let default_zone = bus::default_zone(context);
        if default_zone.is_none() && program::find("firewall-cmd", context).is_none() {
            return Err(Failure::lacks_program("firewall-cmd", "firewalld is not installed on this host".into()));
        }
        let runs = default_zone.is_some() || runs(context)?;
        let stored = if runs { View::Stored } else { View::Offline };
        let immediate = !self.permanent() || (self.immediate() && (runs || !self.offline()));
        if immediate && !runs {
            return Err(Failure::missing(
                "firewalld is not running: start it, or set permanent=true and offline=true".into(),
            ));
        }
        let zone = match self.zone.clone().filter(|zone| !zone.is_empty()).or(default_zone) {
            Some(zone) => zone,
            None => stored.default_zone(context)?,
        };
        let views = self.permanent().then_some(stored).into_iter().chain(immediate.then_some(View::Running));
        let views = views.map(|view| Ok((view, has(&subject, view, &zone, context)?))).collect::<Result<_>>()?;
        Ok(Observed { zone, views })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<(View, Step)>> {
        let (subject, zone) = (subject(self)?, &seen.zone);
        let wanted = wanted(self) || matches!(subject, Subject::Target(_));
        let step = |view: View| {
            let in_zone = view.tool().arg(format!("--zone={zone}"));
            match &subject {
                Subject::Zone => view.tool().arg(format!("--{}-zone={zone}", if wanted { "new" } else { "delete" })),
                Subject::Target(target) => in_zone.arg(format!("--set-target={target}")),
                Subject::Setting(setting) if !wanted => in_zone.arg(setting.option("remove", view)),
                Subject::Setting(setting) if setting.kind == "interface" => in_zone.arg(setting.option("change", view)),
                Subject::Setting(setting) => {
                    let expires = view == View::Running
                        && self.timeout() > 0
                        && !["source", "icmp-block-inversion"].contains(&setting.kind);
                    in_zone
                        .arg(setting.option("add", view))
                        .args(expires.then(|| format!("--timeout={}", self.timeout())))
                }
            }
        };
        let steps: Vec<_> =
            seen.views.iter().filter(|(_, has)| *has != wanted).map(|(view, _)| (*view, step(*view))).collect();
        let scope = match seen.views[..] {
            [_, _] => "Permanent and Non-Permanent(immediate) operation",
            [(View::Running, _)] => "Non-permanent operation",
            _ => "Permanent operation",
        };
        let offline = seen.views.iter().any(|(view, _)| *view == View::Offline);
        let said = [scope.into()].into_iter().chain((!steps.is_empty()).then(|| summary(self, &subject, zone)));
        let said = said.chain(offline.then(|| "(offline operation: only on-disk configs were altered)".into()));
        report.msg = Some(said.collect::<Vec<String>>().join(", "));
        Ok(steps)
    }

    fn effects(&self, (view, step): &(View, Step), _: &Observed, _: &Context) -> Vec<Effect> {
        let claim = resource(if *view == View::Running { RUNNING } else { STORED }, named(self));
        let effect = match subject(self) {
            Ok(Subject::Target(target)) => Effect::update(claim).becomes("target", target),
            Ok(Subject::Zone) if !wanted(self) => Effect::delete(claim),
            _ => Effect::add_or_remove(wanted(self), claim),
        };
        vec![effect.because(format!("firewalld's {} is not as wanted", named(self))).shown_as(step.diff())]
    }

    /// An interface or a source also leaves the file of its former zone.
    fn at_stake(&self, (view, _): &(View, Step), seen: &Observed, _: &Context) -> Vec<Stake> {
        if *view == View::Running { Vec::new() } else { live::zone_files(&[&seen.zone]) }
    }

    fn apply(&self, (_, step): &(View, Step), door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        step.check(door).map(drop)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let stored = self.permanent().then(|| resource(STORED, named(self)));
        stored
            .into_iter()
            .chain((self.immediate() || !self.permanent()).then(|| resource(RUNNING, named(self))))
            .collect()
    }
}

impl Healable for proto::Firewalld {
    fn healing(&self) -> Healing {
        let says = |words: &[&str]| self.rich_rule().split_whitespace().any(|word| words.contains(&word));
        let is_narrow =
            says(&["port", "service", "icmp-type"]) || (says(&["source"]) && !self.rich_rule().contains("/0"));
        let drops = matches!(self.target(), Target::Drop | Target::Reject) || (says(&["drop", "reject"]) && !is_narrow);
        match subject(self) {
            Ok(Subject::Zone) if !wanted(self) => Healing::Watched("removing a zone loses its settings"),
            _ if self.timeout() > 0 => Healing::Uncovered("a rule that is meant to expire"),
            _ if drops && wanted(self) => super::LOCKS_OUT,
            _ => Healing::Repaired,
        }
    }

    fn parts(&self) -> Vec<Self> {
        let only = |permanent| Self { permanent: Some(permanent), immediate: Some(!permanent), ..self.clone() };
        // With `offline`, the running part would fail where the whole task does not.
        if self.permanent() && self.immediate() && !self.offline() { vec![only(true), only(false)] } else { Vec::new() }
    }
}

impl Setting {
    fn option(&self, verb: &str, view: View) -> String {
        format!(
            "--{}{}",
            view.option(verb, self.kind),
            self.value.as_ref().map_or_else(String::new, |value| format!("={value}"))
        )
    }
}

fn switch(task: &proto::Firewalld) -> Option<(&'static str, bool)> {
    let all = [
        ("masquerade", task.masquerade),
        ("forward", task.forward),
        ("icmp-block-inversion", task.icmp_block_inversion),
    ];
    all.into_iter().find_map(|(kind, on)| Some((kind, on?)))
}

fn wanted(task: &proto::Firewalld) -> bool {
    matches!(task.state(), State::Enabled | State::Present) == switch(task).is_none_or(|(_, on)| on)
}

fn subject(task: &proto::Firewalld) -> Result<Subject> {
    let Some(setting) = setting(task)? else {
        if !task.permanent() || task.immediate() {
            refuse!(
                "a zone or its target can only be changed with permanent=true and immediate=false, and then a reload"
            );
        }
        return Ok(match task.target() {
            Target::Unspecified if task.zone.is_some() && matches!(task.state(), State::Present | State::Absent) => {
                Subject::Zone
            }
            Target::Unspecified => {
                refuse!("firewalld needs a setting such as port or service, or a zone that is present or absent")
            }
            _ if !wanted(task) => Subject::Target("default"),
            Target::Default => Subject::Target("default"),
            Target::Accept => Subject::Target("ACCEPT"),
            Target::Drop => Subject::Target("DROP"),
            Target::Reject => Subject::Target("%%REJECT%%"),
        });
    };
    if matches!(task.state(), State::Present | State::Absent) {
        refuse!("state must be enabled or disabled here: present and absent are for zones");
    }
    Ok(Subject::Setting(setting))
}

fn setting(task: &proto::Firewalld) -> Result<Option<Setting>> {
    if let Some(port) = &task.port {
        let Some((ports, protocol)) = port.trim().split_once('/') else {
            refuse!("port needs a protocol, as in {port}/tcp")
        };
        return Ok(Some(Setting {
            kind: "port",
            value: Some(port.trim().into()),
            parts: vec![ports.into(), protocol.into()],
        }));
    }
    if let [forward, others @ ..] = &task.port_forward[..] {
        if !others.is_empty() {
            refuse!("port_forward takes one entry at a time: use a loop");
        }
        let protocol = crate::kernel::protocol_name(forward.proto());
        let parts = [forward.port(), protocol, forward.toport(), forward.toaddr()];
        let named = ["port", "proto", "toport", "toaddr"].into_iter().zip(parts).filter(|(_, part)| !part.is_empty());
        let value = named.map(|(name, part)| format!("{name}={part}")).collect::<Vec<_>>().join(":");
        return Ok(Some(Setting { kind: "forward-port", value: Some(value), parts: parts.map(Into::into).into() }));
    }
    let plain = [
        ("service", &task.service),
        ("protocol", &task.protocol),
        ("source", &task.source),
        ("interface", &task.interface),
        ("rich-rule", &task.rich_rule),
        ("icmp-block", &task.icmp_block),
    ];
    let valued = plain.into_iter().find_map(|(kind, value)| Some((kind, Some(value.as_ref()?.trim().to_owned()))));
    let found = valued.or(switch(task).map(|(kind, _)| (kind, None)));
    Ok(found.map(|(kind, value)| Setting { kind, parts: value.iter().cloned().collect(), value }))
}

pub fn firewalld_runs(context: &Context) -> Result<bool> {
    Ok(bus::default_zone(context).is_some() || runs(context)?)
}

fn runs(context: &Context) -> Result<bool> {
    let output = Step::new("firewall-cmd --state").run(context)?;
    match output.rc {
        0 => Ok(true),
        // Not running; or no D-Bus at all, as in a chroot.
        252 | 36 => Ok(false),
        _ => refuse!("firewalld does not answer: {}", output.complaint()),
    }
}

fn has(subject: &Subject, view: View, zone: &str, context: &Context) -> Result<bool> {
    let in_zone = view.tool().arg(format!("--zone={zone}"));
    let setting = match subject {
        Subject::Zone => {
            return Ok(view.tool().arg("--get-zones").check(context)?.split_whitespace().any(|own| own == zone));
        }
        Subject::Target(target) => {
            let own = in_zone.arg("--get-target").check(context)?;
            return Ok(own.trim().trim_matches('%') == target.trim_matches('%'));
        }
        Subject::Setting(setting) => setting,
    };
    // A profile of NetworkManager's overrules firewalld's files, and only this question takes it into account.
    if setting.kind == "interface" && view == View::Stored {
        return Ok(view.tool().arg(setting.option("get-zone-of", view)).run(context)?.stdout.trim() == zone);
    }
    let parts: Vec<_> = setting.parts.iter().map(String::as_str).collect();
    let quick = (view != View::Offline)
        .then(|| bus::query(zone, view == View::Stored, &bus::query_method(setting.kind), &parts, context));
    if let Some(answer) = quick.flatten() {
        return Ok(answer);
    }
    let output = in_zone.arg(setting.option("query", view)).run(context)?;
    match output.stdout.trim() {
        "yes" => Ok(true),
        "no" => Ok(false),
        _ => Err(Failure {
            missing: [101, 112].contains(&output.rc),
            ..format!("firewalld says: {}", output.complaint()).into()
        }),
    }
}

/// The subject, for claims and the healer's log. An interface or a source is in one zone at a time.
fn named(task: &proto::Firewalld) -> String {
    let zone = task.zone.as_deref().map_or(DEFAULT_ZONE.into(), |zone| format!("zone {zone}"));
    match subject(task) {
        Ok(Subject::Setting(Setting { kind, value, .. })) => {
            let is_bound = ["interface", "source"].contains(&kind) && wanted(task);
            setting_name(kind, value.as_deref(), (!is_bound).then_some(&*zone))
        }
        Ok(Subject::Target(_)) => format!("target of {zone}"),
        _ => zone,
    }
}

/// What changed, in the words that playbooks know.
fn summary(task: &proto::Firewalld, subject: &Subject, zone: &str) -> String {
    let (on, state) = (wanted(task), hostwright_host::step::spelt(task.state().as_str_name()));
    let Setting { kind, value, .. } = match subject {
        Subject::Zone => {
            return format!("{} zone {zone}, Changed zone {zone} to {state}", if on { "Added" } else { "Removed" });
        }
        Subject::Target(target) if on => return format!("Set zone {zone} target to {target}"),
        Subject::Target(_) => return format!("Reset zone {zone} target to default"),
        Subject::Setting(setting) => setting,
    };
    let value = value.as_deref().unwrap_or(kind);
    match *kind {
        "interface" if on => format!("Changed {value} to zone {zone}"),
        "source" | "masquerade" | "forward" if on => format!("Added {value} to zone {zone}"),
        "interface" | "source" | "masquerade" | "forward" => format!("Removed {value} from zone {zone}"),
        "icmp-block-inversion" => {
            format!("Changed {kind} {} to {state}", if task.icmp_block_inversion() { "True" } else { "False" })
        }
        "rich-rule" => format!("Changed rich_rule {value} to {state}"),
        "forward-port" => format!("Changed port_forward {value} to {state}"),
        _ => format!("Changed {kind} {value} to {state}"),
    }
}
