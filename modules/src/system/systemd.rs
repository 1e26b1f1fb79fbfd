//! `systemd_service` and `service`: a unit's state, through `systemctl`.

use std::collections::BTreeMap;
use std::path::Path;
use std::thread;

use hostwright_proto as proto;
use proto::{UnitScope, UnitState};

use super::unit_state;
use crate::driver::{Claim, Module, Report};
use crate::failure::{Failure, Result, refuse};
use crate::host::expand;
use crate::host::program::Program;
use crate::{Context, Healing};

const SUFFIXES: [&str; 11] =
    ["service", "socket", "target", "timer", "mount", "automount", "swap", "path", "slice", "scope", "device"];
const UNIT_FOLDERS: [&str; 4] =
    ["/etc/systemd/system", "/run/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"];

#[derive(Default)]
pub(crate) struct Observed {
    /// From `systemctl show`. It is empty where there is no manager to ask, as in a chroot.
    status: BTreeMap<String, String>,
    /// From `systemctl is-enabled`, which reads the disk, where `show` remembers what the last reload saw.
    file_state: String,
    has_init_script: bool,
}

/// One `systemctl` command.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Verb {
    verb: &'static str,
    unit: Option<String>,
}

impl Module for proto::Systemd {
    type Observed = Observed;
    type Change = Verb;
    type Returns = proto::SystemdResult;

    fn preliminaries(&self) -> Vec<Verb> {
        let verbs = [(self.daemon_reload(), "daemon-reload"), (self.daemon_reexec(), "daemon-reexec")];
        verbs.into_iter().filter(|(wanted, _)| *wanted).map(|(_, verb)| Verb { verb, unit: None }).collect()
    }

    fn observe(&self, context: &Context) -> Result<Observed> {
        let name = self.name();
        if let Some(wildcard) = name.chars().find(|c| "*?[".contains(*c)) {
            refuse!("name must be one unit, not a pattern: found '{wildcard}' in {name}");
        }
        if name.is_empty() {
            return Ok(Observed::default());
        }
        // The task's `environment` could lead to another systemctl.
        let is_plain = context.link.is_unread() && context.environment.is_empty() && self.is_plainly_right();
        if is_plain && (self.state.is_none() || unit_state::is_active(&full_name(self))) {
            let status = parse_status("LoadState=loaded\nActiveState=active");
            return Ok(Observed { status, file_state: "enabled".into(), has_init_script: false });
        }
        let ask = |verb: &str| systemctl(self, context)?.args([verb, "--", name]).run();
        // A template has no status of its own, and `show` says so.
        let is_template = name.ends_with('@') || name.contains("@.");
        let (shown, file_state) = thread::scope(|scope| {
            let wanted = self.enabled.is_some() || self.masked.is_some() || is_template;
            let file_state = wanted.then(|| scope.spawn(|| ask("is-enabled")));
            (ask("show"), file_state.and_then(|thread| thread.join().ok()).transpose())
        });
        let shown = shown?;
        if shown.rc != 0 && self.state.is_some() {
            refuse!("cannot ask systemd about {name}: {}", shown.complaint());
        }
        let script = Path::new("/etc/init.d").join(name.strip_suffix(".service").unwrap_or(name));
        Ok(Observed {
            status: parse_status(&shown.stdout),
            file_state: file_state?.map(|output| output.stdout.trim().to_owned()).unwrap_or_default(),
            has_init_script: self.scope() != UnitScope::User && script.is_file(),
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Verb>> {
        let name = self.name();
        report.returns.name.clone_from(&self.name);
        report.returns.status.clone_from(&seen.status);
        if name.is_empty() && (self.state.is_some() || self.enabled.is_some() || self.masked.is_some()) {
            refuse!("name is empty");
        }
        let property = |name: &str| seen.status.get(name).map(String::as_str);
        let has_file = !["", "not-found"].contains(&seen.file_state.as_str());
        let found = property("LoadState").is_some_and(|state| state != "not-found") || has_file || seen.has_init_script;
        if !found && (self.enabled.is_some() || self.state.is_some()) {
            return Err(Failure::missing(format!("Could not find the requested service {name}: host")));
        }
        // An alias cannot be enabled, but the unit behind it can.
        let (file_state, unit) = match (seen.file_state.as_str(), property("UnitFileState"), property("Id")) {
            ("alias", Some(state), Some(id)) => (state, id),
            (state, ..) => (state, name),
        };
        let mut verbs = Vec::new();
        let was_masked = file_state == "masked";
        match self.masked {
            Some(true) if !was_masked => verbs.push(("mask", name)),
            Some(false) if was_masked => verbs.push(("unmask", name)),
            _ => {}
        }
        if let Some(wanted) = self.enabled {
            let is_enabled = match self.masked {
                Some(true) => Some(false),
                // The mask hides it, so the verb is given to be sure.
                Some(false) if was_masked => None,
                _ => Some(["enabled", "static", "generated", "transient", "alias"].contains(&file_state)),
            };
            verbs.extend((is_enabled != Some(wanted)).then_some((if wanted { "enable" } else { "disable" }, unit)));
            report.returns.enabled = Some(wanted);
        }
        if self.state.is_some() {
            report.returns.state = Some(if self.state() == UnitState::Stopped { "stopped" } else { "started" }.into());
            match property("ActiveState") {
                Some(active) => verbs.extend(transition(self.state(), active).map(|verb| (verb, name))),
                None => {
                    report.warnings.push(format!("systemd is offline or this is a chroot: {name} was left as it is"))
                }
            }
        }
        Ok(verbs.into_iter().map(|(verb, unit)| Verb { verb, unit: Some(unit.into()) }).collect())
    }

    fn apply(&self, Verb { verb, unit }: &Verb, context: &Context, _: &mut Report<Self::Returns>) -> Result<()> {
        let flags = [self.no_block().then_some("--no-block"), self.force().then_some("--force")];
        let output = systemctl(self, context)?.args(flags.into_iter().flatten()).args([verb, "--"]).args(unit).run()?;
        match unit {
            _ if output.rc == 0 => Ok(()),
            Some(unit) => refuse!("Unable to {verb} service {unit}: {}", output.complaint()),
            None => refuse!("failure {} during {verb}: {}", output.rc, output.complaint()),
        }
    }

    fn counts(&self, change: &Verb) -> bool {
        change.unit.is_some()
    }

    fn healing(&self) -> Healing {
        match self.state() {
            UnitState::Restarted | UnitState::Reloaded => Healing::Deed("a restart or reload"),
            _ if self.claims().is_empty() => Healing::Deed("a reload of systemd"),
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

    fn drift(&self, Verb { verb, unit }: &Verb) -> Option<String> {
        let found = match *verb {
            "start" => "is not running",
            "stop" => "is running",
            "enable" => "is disabled",
            "disable" => "is enabled",
            "mask" => "is not masked",
            "unmask" => "is masked",
            _ => return None,
        };
        Some(format!("{} {found}", unit.as_ref()?))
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

    fn claims(&self) -> Vec<Claim> {
        let scope = scope_name(self).map(|scope| format!("{scope}/")).unwrap_or_default();
        let unit = || format!("{scope}{}", full_name(self));
        let state = self.state.map(|_| Claim::UnitState(unit()));
        let enabled = self.enabled.map(|_| Claim::UnitEnabled(unit()));
        [state, enabled, self.masked.map(|_| Claim::UnitMasked(unit()))].into_iter().flatten().collect()
    }
}

impl Module for proto::Service {
    type Observed = Observed;
    type Change = Verb;
    type Returns = proto::SystemdResult;

    fn preliminaries(&self) -> Vec<Verb> {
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

    fn apply(&self, verb: &Verb, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        unit(self).apply(verb, context, report)
    }

    fn counts(&self, verb: &Verb) -> bool {
        unit(self).counts(verb)
    }

    fn healing(&self) -> Healing {
        unit(self).healing()
    }

    fn is_plainly_right(&self) -> bool {
        unit(self).is_plainly_right()
    }

    fn drift(&self, verb: &Verb) -> Option<String> {
        unit(self).drift(verb)
    }

    fn parts(&self) -> Vec<Self> {
        unit(self).parts().into_iter().map(|part| Self { systemd: Some(part), ..self.clone() }).collect()
    }

    fn claims(&self) -> Vec<Claim> {
        unit(self).claims()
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

/// systemd keeps this link for the journal, from a unit's first process until it is inactive or has failed.
fn has_invocation(unit: &str) -> bool {
    Path::new(&format!("/run/systemd/units/invocation:{unit}")).is_symlink()
}

fn scope_name(task: &proto::Systemd) -> Option<&'static str> {
    match task.scope() {
        UnitScope::User => Some("user"),
        UnitScope::Global => Some("global"),
        UnitScope::System | UnitScope::Unspecified => None,
    }
}

fn systemctl<'a>(task: &proto::Systemd, context: &Context<'a>) -> Result<Program<'a>> {
    let own = || format!("/run/user/{}", nix::unistd::geteuid());
    let runtime = expand::variable("XDG_RUNTIME_DIR", context.environment).unwrap_or_else(own);
    let systemctl = Program::tool("systemctl", context)?.env("XDG_RUNTIME_DIR", runtime).arg("--no-ask-password");
    Ok(systemctl.args(scope_name(task).map(|scope| format!("--{scope}"))))
}

fn transition(wanted: UnitState, active: &str) -> Option<&'static str> {
    let running = matches!(active, "active" | "activating" | "reloading" | "refreshing");
    match wanted {
        UnitState::Stopped => (running || active == "deactivating").then_some("stop"),
        _ if !running => Some("start"),
        UnitState::Restarted => Some("restart"),
        UnitState::Reloaded => Some("reload"),
        UnitState::Started | UnitState::Unspecified => None,
    }
}

/// `Name=value` lines. The braces of an `Exec` property may span several.
fn parse_status(shown: &str) -> BTreeMap<String, String> {
    let mut status = BTreeMap::new();
    let mut lines = shown.lines();
    while let Some(line) = lines.next() {
        let Some((name, value)) = line.split_once('=') else { continue };
        let mut value = value.to_owned();
        while name.starts_with("Exec") && value.starts_with('{') && !value.trim_end().ends_with('}') {
            let Some(more) = lines.next() else { break };
            value.extend(["\n", more]);
        }
        status.insert(name.to_owned(), value.trim().to_owned());
    }
    status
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
            (None, Some(true), None, "active", "alias", "enable real.service"),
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
            let shown = format!("Id=real.service\nLoadState=loaded\nActiveState={active}\nUnitFileState=disabled\n");
            let seen = Observed { status: parse_status(&shown), file_state: file_state.into(), has_init_script: false };
            let verbs = task.decide(&seen, &mut Report::default()).unwrap();
            let verbs: Vec<_> = verbs.into_iter().map(|verb| format!("{} {}", verb.verb, verb.unit.unwrap())).collect();
            assert_eq!(verbs.join(", "), expected);
        }
    }

    #[test]
    fn a_command_may_span_lines() {
        let status =
            parse_status("ExecStart={ path=/bin/sh ; argv[]=sh -c a\nb=c ; pid=0 }\nDescription={ open\nId=a\n");
        assert_eq!(Vec::from_iter(status.keys()), ["Description", "ExecStart", "Id"]);
        assert!(status["ExecStart"].ends_with("a\nb=c ; pid=0 }"));
    }
}
