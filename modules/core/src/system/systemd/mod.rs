//! `systemd_service` and `service`: a unit's state, through `systemctl`.
//!
//! `status` is about the running unit, and `boot` about its links. Each command is judged by what they say afterwards.
//! `foreseen` is what a preview takes from earlier tasks.

mod boot;
mod foreseen;
mod status;

use std::path::Path;
use std::thread;
use std::time::Duration;

use boot::Boot;
use foreseen::Earlier;
use hostwright_host::claim::Claim;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::stake::Stake;
use hostwright_host::unit::invocation_link;
use hostwright_host::{Context, Environment, expand};
use hostwright_proto as proto;
use proto::{UnitScope, UnitState};
use status::Status;

use super::unit_state;
use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

const SUFFIXES: [&str; 11] =
    ["service", "socket", "target", "timer", "mount", "automount", "swap", "path", "slice", "scope", "device"];
pub(crate) const UNIT_FOLDERS: [&str; 4] =
    ["/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"];
/// For a program that fails at once to have done so.
const FIRST_MOMENTS: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Observed {
    status: Status,
    boot: Boot,
    has_init_script: bool,
}

impl Observed {
    fn is_found(&self) -> bool {
        self.status.is_known() || !["", "not-found"].contains(&self.boot.state.as_str()) || self.has_init_script
    }
}

/// One `systemctl` command.
#[derive(Debug, PartialEq, Eq)]
pub struct Verb {
    /// With its options.
    verb: &'static str,
    unit: Option<String>,
}

impl StateModule for proto::Systemd {
    type Observed = Observed;
    type Change = Verb;
    type Returns = proto::SystemdResult;

    fn preliminaries(&self) -> Vec<(Verb, Vec<Effect>)> {
        let verbs = [(self.daemon_reload(), "daemon-reload"), (self.daemon_reexec(), "daemon-reexec")];
        verbs
            .into_iter()
            .filter(|(wanted, _)| *wanted)
            .map(|(_, verb)| (Verb { verb, unit: None }, Vec::new()))
            .collect()
    }

    fn observe(&self, context: &Context) -> Result<Observed> {
        let name = self.name();
        if let Some(wildcard) = name.chars().find(|c| "*?[".contains(*c)) {
            refuse!("name must be one unit, not a pattern: found '{wildcard}' in {name}");
        }
        if name.is_empty() {
            return Ok(Observed::default());
        }
        let earlier = Earlier::of(self, context);
        // The task's `environment` could lead to another systemctl.
        let is_plain =
            context.link.is_unread() && context.environment.is_empty() && earlier.is_empty() && self.is_plainly_right();
        if is_plain && (self.state.is_none() || unit_state::is_active(&full_name(self))) {
            let status = Status::parse("LoadState=loaded\nActiveState=active");
            return Ok(Observed { status, boot: Boot { state: "enabled".into(), also: None }, has_init_script: false });
        }
        // A template has no status of its own, and `show` says so.
        let is_template = name.ends_with('@') || name.contains("@.");
        let (shown, boot) = thread::scope(|scope| {
            let wanted = self.enabled.is_some() || self.masked.is_some() || is_template;
            let boot = wanted.then(|| scope.spawn(|| read_boot(self, name, context)));
            let shown = systemctl(self, context).and_then(|systemctl| systemctl.args(["show", "--", name]).run());
            (shown, boot.and_then(|thread| thread.join().ok()).transpose())
        });
        let shown = shown?;
        if shown.rc != 0 && self.state.is_some() {
            refuse!("cannot ask systemd about {name}: {}", shown.complaint());
        }
        let (status, mut boot) = (Status::parse(&shown.stdout), boot?.unwrap_or_default());
        // An alias cannot be enabled, but the unit behind it can.
        if boot.state == "alias" && !status.get("Id").is_empty() {
            boot = read_boot(self, status.get("Id"), context)?;
        }
        let script = Path::new("/etc/init.d").join(name.strip_suffix(".service").unwrap_or(name));
        let mut seen = Observed { status, boot, has_init_script: self.scope() != UnitScope::User && script.is_file() };
        if !seen.is_found() && foreseen::has_unit_file(self, context) {
            seen.assume_new_unit();
        }
        earlier.apply_to(&mut seen);
        Ok(seen)
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Verb>> {
        let name = self.name();
        report.returns.name.clone_from(&self.name);
        report.returns.status.clone_from(&seen.status.0);
        if name.is_empty() && (self.state.is_some() || self.enabled.is_some() || self.masked.is_some()) {
            refuse!("name is empty");
        }
        let Observed { status, boot, .. } = seen;
        if !seen.is_found() && (self.enabled.is_some() || self.state.is_some()) {
            let msg = format!("Could not find the requested service {name}: host");
            return Err(Failure::lacks(Claim::UnitState(claimed_name(self)), msg));
        }
        let unit = Some(status.get("Id")).filter(|id| !id.is_empty() && *id != full_name(self)).unwrap_or(name);
        let mut verbs = Vec::new();
        match self.masked {
            Some(true) if boot.state != "masked" => verbs.push(("mask", name)),
            Some(false) if boot.state == "masked-runtime" => verbs.push(("unmask --runtime", name)),
            Some(false) if boot.is_masked() => verbs.push(("unmask", name)),
            _ => {}
        }
        if let Some(wanted) = self.enabled {
            let needed = match self.masked {
                Some(true) if wanted => refuse!("{name} cannot be both masked and enabled"),
                Some(true) => Vec::new(),
                // The mask hides it, so the verb is given to be sure.
                Some(false) if boot.is_masked() => vec![if wanted { "enable" } else { "disable" }],
                _ => boot.verbs(wanted, unit, &[status.get("WantedBy"), status.get("RequiredBy")].join(" "))?,
            };
            verbs.extend(needed.into_iter().map(|verb| (verb, unit)));
            report.returns.enabled = Some(wanted);
        }
        if self.state.is_some() {
            report.returns.state = Some(if self.state() == UnitState::Stopped { "stopped" } else { "started" }.into());
            if status.get("ActiveState").is_empty() {
                report.warnings.push(format!("systemd is offline or this is a chroot: {name} was left as it is"));
            } else {
                verbs.extend(status.transition(self.state()).map(|verb| (verb, name)));
            }
        }
        Ok(verbs.into_iter().map(|(verb, unit)| Verb { verb, unit: Some(unit.into()) }).collect())
    }

    fn effects(&self, Verb { verb, unit }: &Verb, seen: &Observed, _: &Context) -> Vec<Effect> {
        let Some(unit) = unit else { return Vec::new() };
        let (name, state) = (claimed_name(self), seen.status.get("ActiveState"));
        let (effect, found) = match *verb {
            "start" => (Effect::update(Claim::UnitState(name)).changing("state", state, "active"), "is not running"),
            "stop" => (Effect::update(Claim::UnitState(name)).changing("state", state, "inactive"), "is running"),
            "restart" => (Effect::restart(Claim::UnitState(name)), "is not running"),
            "enable" => (Effect::update(Claim::UnitEnabled(name)).changing("enabled", false, true), "is disabled"),
            "disable" | "disable --runtime" => {
                (Effect::update(Claim::UnitEnabled(name)).changing("enabled", true, false), "is enabled")
            }
            "mask" => (Effect::update(Claim::UnitMasked(name)).changing("masked", false, true), "is not masked"),
            "unmask" | "unmask --runtime" => {
                (Effect::update(Claim::UnitMasked(name)).changing("masked", true, false), "is masked")
            }
            _ => return vec![Effect::restart(Claim::UnitState(name))],
        };
        vec![effect.because(format!("{unit} {found}"))]
    }

    /// The unit behind an alias, and those that its `Also=` enables with it.
    fn at_stake(&self, Verb { verb, unit }: &Verb, _: &Observed, context: &Context) -> Vec<Stake> {
        let Some(unit) = unit.as_ref().filter(|_| *verb == "enable" || verb.starts_with("disable")) else {
            return Vec::new();
        };
        let files = systemctl(self, context).and_then(|systemctl| systemctl.args(["cat", "--", unit]).run());
        let files = files.map(|files| files.stdout).unwrap_or_default();
        let also = files.lines().filter_map(|line| line.trim().strip_prefix("Also=")).flat_map(str::split_whitespace);
        let stake =
            |name| Stake::live(Claim::UnitEnabled(claimed_name(&Self { name: Some(name), ..self.clone() })), None);
        also.map(|other| with_specifiers(other, unit)).chain([unit.clone()]).map(stake).collect()
    }

    fn apply(&self, Verb { verb, unit }: &Verb, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        run(self, verb, unit.as_deref(), door)?;
        match (*verb, unit) {
            (_, None) => Ok(()),
            ("start" | "stop" | "restart" | "reload", _) if self.no_block() => Ok(()),
            ("start" | "stop" | "restart" | "reload", Some(unit)) => {
                report.warnings.extend(confirm_state(self, verb, unit, door)?);
                Ok(())
            }
            (_, Some(unit)) => confirm_links(self, verb, unit, door),
        }
    }

    fn describe(&self, _: &Observed, _: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            report.returns = Self::Returns::default();
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        let unit = || claimed_name(self);
        let state = self.state.map(|_| Claim::UnitState(unit()));
        let enabled = self.enabled.map(|_| Claim::UnitEnabled(unit()));
        [state, enabled, self.masked.map(|_| Claim::UnitMasked(unit()))].into_iter().flatten().collect()
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Systemd {
    fn healing(&self) -> Healing {
        match self.state() {
            UnitState::Restarted | UnitState::Reloaded => Healing::Act("a restart or reload"),
            _ if self.claims(&Environment::new()).is_empty() => Healing::Act("a reload of systemd"),
            _ => Healing::Repaired,
        }
    }

    fn is_plainly_right(&self) -> bool {
        let name = full_name(self);
        scope_name(self).is_none()
            && self.masked != Some(true)
            && has_unit_file(&name)
            && self.enabled.is_none_or(|wanted| wanted && is_wanted_by_a_target(&name))
            && (self.state.is_none() || (self.state() == UnitState::Started && has_invocation(&name)))
    }

    fn parts(&self) -> Vec<Self> {
        let bare = Self { state: None, enabled: None, masked: None, ..self.clone() };
        let parts = [
            Self { masked: self.masked, ..bare.clone() },
            Self { enabled: self.enabled, ..bare.clone() },
            Self { state: self.state, ..bare.clone() },
        ];
        parts.into_iter().filter(|part| *part != bare).collect()
    }

    fn unit_wish(&self) -> Option<&Self> {
        Some(self)
    }
}

impl StateModule for proto::Service {
    type Observed = Observed;
    type Change = Verb;
    type Returns = proto::SystemdResult;

    fn preliminaries(&self) -> Vec<(Verb, Vec<Effect>)> {
        unit(self).preliminaries()
    }

    fn observe(&self, context: &Context) -> Result<Observed> {
        let manager = self.r#use.as_deref().unwrap_or("auto").rsplit('.').next().unwrap_or_default().to_lowercase();
        if !["auto", "service", "systemd", "systemd_service"].contains(&manager.as_str()) {
            refuse!("use: {} is not supported; services are managed through systemd", self.r#use());
        }
        unit(self).observe(context)
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Verb>> {
        let given = [self.arguments.is_some(), self.pattern.is_some(), self.runlevel.is_some(), self.sleep.is_some()];
        let unused = ["arguments", "pattern", "runlevel", "sleep"].into_iter().zip(given).filter(|(_, given)| *given);
        report.warnings.extend(unused.map(|(name, _)| format!("\"{name}\" has no effect under systemd")));
        unit(self).decide(seen, report)
    }

    fn effects(&self, verb: &Verb, seen: &Observed, context: &Context) -> Vec<Effect> {
        unit(self).effects(verb, seen, context)
    }

    fn at_stake(&self, verb: &Verb, seen: &Observed, context: &Context) -> Vec<Stake> {
        unit(self).at_stake(verb, seen, context)
    }

    fn apply(&self, verb: &Verb, door: &Door, report: &mut Report<Self::Returns>) -> Result<()> {
        unit(self).apply(verb, door, report)
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        unit(self).describe(seen, context, report);
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        unit(self).claims(environment)
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Service {
    fn healing(&self) -> Healing {
        unit(self).healing()
    }

    fn is_plainly_right(&self) -> bool {
        unit(self).is_plainly_right()
    }

    fn parts(&self) -> Vec<Self> {
        unit(self).parts().into_iter().map(|part| Self { systemd: Some(part), ..self.clone() }).collect()
    }

    fn unit_wish(&self) -> Option<&proto::Systemd> {
        self.systemd.as_ref()
    }
}

fn unit(service: &proto::Service) -> proto::Systemd {
    service.systemd.clone().unwrap_or_default()
}

fn full_name(task: &proto::Systemd) -> String {
    let name = task.name();
    let has_suffix = name.rsplit_once('.').is_some_and(|(_, suffix)| SUFFIXES.contains(&suffix));
    format!("{name}{}", if has_suffix { "" } else { ".service" })
}

pub(crate) fn claimed_name(task: &proto::Systemd) -> String {
    let scope = scope_name(task).map(|scope| format!("{scope}/")).unwrap_or_default();
    format!("{scope}{}", full_name(task))
}

/// A mask is a link to `/dev/null`, or an empty file.
fn has_unit_file(unit: &str) -> bool {
    let files = Vec::from_iter(UNIT_FOLDERS.iter().filter_map(|folder| Path::new(folder).join(unit).metadata().ok()));
    !files.is_empty() && files.iter().all(|file| file.is_file() && file.len() > 0)
}

fn is_wanted_by_a_target(unit: &str) -> bool {
    let entries = std::fs::read_dir(UNIT_FOLDERS[0]).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut links =
        entries.filter(|path| path.extension().is_some_and(|end| end == "wants")).map(|path| path.join(unit));
    links.any(|link| link.is_symlink() && link.is_file())
}

fn has_invocation(unit: &str) -> bool {
    invocation_link(unit).is_symlink()
}

fn scope_name(task: &proto::Systemd) -> Option<&'static str> {
    match task.scope() {
        UnitScope::User => Some("user"),
        UnitScope::Global => Some("global"),
        UnitScope::System | UnitScope::Unspecified => None,
    }
}

pub(crate) fn systemctl<'a>(task: &proto::Systemd, context: &Context<'a>) -> Result<Program<'a>> {
    let own = || format!("/run/user/{}", nix::unistd::geteuid());
    let runtime = expand::variable("XDG_RUNTIME_DIR", context.environment).unwrap_or_else(own);
    let systemctl = Program::tool("systemctl", context)?.env("XDG_RUNTIME_DIR", runtime).arg("--no-ask-password");
    Ok(systemctl.args(scope_name(task).map(|scope| format!("--{scope}"))))
}

fn run(task: &proto::Systemd, verb: &str, unit: Option<&str>, context: &Context) -> Result<()> {
    let flags = [task.no_block().then_some("--no-block"), task.force().then_some("--force")];
    let systemctl = systemctl(task, context)?.args(flags.into_iter().flatten());
    let output = systemctl.args(verb.split(' ')).arg("--").args(unit).run()?;
    match unit {
        _ if output.rc == 0 => Ok(()),
        Some(unit) => refuse!("Unable to {verb} service {unit}: {}", output.complaint()),
        None => refuse!("failure {} during {verb}: {}", output.rc, output.complaint()),
    }
}

fn read_boot(task: &proto::Systemd, unit: &str, context: &Context) -> Result<Boot> {
    let ask =
        |verb: &str, unit: &str| Ok::<_, Failure>(systemctl(task, context)?.args([verb, "--", unit]).run()?.stdout);
    let state = ask("is-enabled", unit)?.trim().to_owned();
    let files = if state == "indirect" { ask("cat", unit)? } else { String::new() };
    let Some(others) = boot::also(&files) else { return Ok(Boot { state, also: None }) };

    let mut states = Vec::new();
    for other in others {
        states.push(ask("is-enabled", &with_specifiers(other, unit))?.trim().to_owned());
    }
    // systemd passes over one that is missing or masked.
    states.retain(|state| !["", "not-found", "masked"].contains(&state.as_str()));
    Ok(Boot { state, also: Some(states) })
}

/// A name in the file of `unit`, with the parts of that unit's own name filled in.
fn with_specifiers(name: &str, unit: &str) -> String {
    let stem = unit.rsplit_once('.').map_or(unit, |(stem, _)| stem);
    let (prefix, instance) = stem.split_once('@').unwrap_or((stem, ""));
    name.replace("%i", instance).replace("%p", prefix).replace("%N", stem)
}

/// systemctl succeeds also where links stay, such as those in `/run` or a vendor's.
fn confirm_links(task: &proto::Systemd, verb: &str, unit: &str, context: &Context) -> Result<()> {
    let is_done = |boot: &Boot| match verb {
        "mask" => true,
        "unmask" | "unmask --runtime" => !boot.is_masked(),
        _ => boot.verbs(verb == "enable", unit, "").is_ok_and(|verbs| verbs.is_empty()),
    };
    let mut boot = read_boot(task, unit, context)?;
    // Links in /etc and in /run hide each other.
    if !is_done(&boot) && verb != "enable" {
        let other = verb.strip_suffix(" --runtime").map_or_else(|| format!("{verb} --runtime"), Into::into);
        run(task, &other, Some(unit), context)?;
        boot = read_boot(task, unit, context)?;
    }
    if !is_done(&boot) {
        refuse!("{unit} is {} after `systemctl {verb}`: see `systemctl status {unit}`", boot.state);
    }
    Ok(())
}

fn confirm_state(task: &proto::Systemd, verb: &str, unit: &str, context: &Context) -> Result<Option<String>> {
    let show =
        || Ok::<_, Failure>(Status::parse(&systemctl(task, context)?.args(["show", "--", unit]).check()?.stdout));
    let mut status = show()?;
    if status.starts_blindly() && verb.ends_with("start") {
        status.judge(verb, unit)?;
        thread::sleep(FIRST_MOMENTS);
        status = show()?;
    }
    status.judge(verb, unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decides_the_fewest_verbs() {
        use UnitState::*;
        for (state, enabled, masked, active, file_state, expected) in [
            (Some(Started), Some(true), None, "active", "enabled", ""),
            (Some(Started), Some(true), None, "failed", "disabled", "enable a, start a"),
            (Some(Reloaded), None, None, "inactive", "", "start a"),
            (Some(Restarted), None, None, "activating", "", "restart a"),
            (Some(Stopped), Some(false), None, "deactivating", "enabled", "disable a, stop a"),
            (Some(Stopped), Some(true), None, "failed", "static", ""),
            (None, Some(true), None, "active", "enabled-runtime", "enable a"),
            (None, None, Some(false), "inactive", "masked-runtime", "unmask --runtime a"),
            (Some(Stopped), None, Some(true), "active", "masked", "stop a"),
            (None, Some(true), Some(false), "inactive", "masked", "unmask a, enable a"),
            (None, Some(false), Some(true), "inactive", "masked", ""),
        ] {
            let task = proto::Systemd {
                name: Some("a".into()),
                state: state.map(Into::into),
                enabled,
                masked,
                ..Default::default()
            };
            let status = Status::parse(&format!("Id=a.service\nLoadState=loaded\nActiveState={active}\n"));
            let seen = Observed { status, boot: Boot { state: file_state.into(), also: None }, has_init_script: false };
            let verbs = task.decide(&seen, &mut Report::default()).unwrap();
            let verbs: Vec<_> = verbs.into_iter().map(|verb| format!("{} {}", verb.verb, verb.unit.unwrap())).collect();
            assert_eq!(verbs.join(", "), expected);
        }
    }

    #[test]
    fn goes_by_the_unit_that_runs() {
        let verbs = |shown: &str, state: &str, task: proto::Systemd| {
            let boot = Boot { state: state.into(), also: None };
            let seen = Observed { status: Status::parse(shown), boot, has_init_script: false };
            proto::Systemd { name: Some("a".into()), ..task }.decide(&seen, &mut Report::default()).ok()
        };
        let only = |verb, unit: &str| Some(vec![Verb { verb, unit: Some(unit.into()) }]);
        let stop = || proto::Systemd { state: Some(UnitState::Stopped.into()), ..Default::default() };
        assert_eq!(verbs("LoadState=not-found\nActiveState=active", "", stop()), only("stop", "a"));
        assert_eq!(verbs("LoadState=not-found\nActiveState=inactive", "", stop()), None);
        let enable = proto::Systemd { enabled: Some(true), ..Default::default() };
        assert_eq!(verbs("Id=real.service\nLoadState=loaded", "disabled", enable), only("enable", "real.service"));
    }
}
