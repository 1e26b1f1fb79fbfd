//! `hostname`.

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::ConfigFile;
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::program::Program;
use hostwright_host::stake::{Reach, Stake};
use hostwright_host::text::{append, assigned};
use hostwright_host::{Context, Environment, rehearsal};
use hostwright_proto as proto;
use proto::hostname::Strategy;
use serde_json::json;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, QueryModule, StateModule};
use crate::driver::report::Report;
use crate::value::to_value;

/// The kernel's limit.
const LONGEST: usize = 64;

pub struct Observed {
    running: String,
    file: ConfigFile,
    through_systemd: bool,
}

#[expect(clippy::large_enum_variant, reason = "a task has only a few")]
pub enum Change {
    /// Through `hostnamectl`. Each text is the name that is replaced.
    Ask(String),
    File(FileChange),
    Kernel(String),
}

impl StateModule for proto::Hostname {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::HostnameResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let (path, through_systemd) = match self.r#use() {
            Strategy::Unspecified | Strategy::Systemd | Strategy::Debian => ("/etc/hostname", super::runs_systemd()),
            Strategy::Alpine => ("/etc/hostname", false),
            Strategy::Redhat => ("/etc/sysconfig/network", false),
            _ => refuse!("use must be systemd, debian, redhat or alpine: the other ways are for other systems"),
        };
        let running = nix::unistd::gethostname().cannot("read", "the host's name")?.to_string_lossy().into_owned();
        Ok(Observed { running, file: ConfigFile::observe(path, None, context)?, through_systemd })
    }

    fn decide(
        &self,
        Observed { running, file, through_systemd }: &Observed,
        _: &mut Report<Self::Returns>,
    ) -> Result<Vec<Change>> {
        let name = self.name();
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_' && !through_systemd)
        };
        if name.len() > LONGEST || !name.split('.').all(is_label) {
            refuse!("'{name}' cannot be a host's name, which is at most {LONGEST} letters, digits, hyphens and dots");
        }
        let (kept, mut text, line) = if self.r#use() == Strategy::Redhat {
            let others = file.text().split_inclusive('\n').filter(|line| !line.trim_start().starts_with("HOSTNAME="));
            (assigned(file.text(), "HOSTNAME"), others.collect(), format!("HOSTNAME={name}\n"))
        } else {
            let comments = file.text().split_inclusive('\n').filter(|line| line.starts_with('#'));
            let kept = file.text().lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
            (kept, comments.collect(), format!("{name}\n"))
        };
        let mut changes = Vec::new();
        if kept != Some(name) && *through_systemd {
            changes.push(Change::Ask(kept.unwrap_or_default().into()));
        } else if kept != Some(name) {
            append(&mut text, &line);
            changes.extend(file.write(&text)?.into_iter().map(Change::File));
        }
        // systemd gives the kernel a new static name by itself, but not one that it has already.
        if running != name && (!through_systemd || kept == Some(name)) {
            changes.push(Change::Kernel(running.clone()));
        }
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        let effect = match change {
            Change::File(change) => change.effect(context),
            Change::Ask(old) | Change::Kernel(old) => {
                let [before, after] = [old.as_str(), self.name()].map(|name| format!("hostname = {name}\n"));
                let effect = Effect::update(resource("setting", "hostname")).changing("name", old, self.name());
                effect.shown_as(proto::Diff { before, after, ..Default::default() })
            }
        };
        vec![effect.because("the host has another name")]
    }

    fn at_stake(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Stake> {
        match change {
            Change::Ask(_) => {
                ["/etc/hostname", "/etc/machine-info"].map(|path| Stake::path(path, Reach::Content)).into()
            }
            Change::File(_) | Change::Kernel(_) => Vec::new(),
        }
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::File(change) => change.apply(door).map(drop),
            Change::Kernel(_) => door.set_hostname(self.name()).cannot("set", "the host's name"),
            Change::Ask(_) if rehearsal::is_inside() => {
                door.write_text("/etc/hostname", &format!("{}\n", self.name()), None)?;
                door.set_hostname(self.name()).cannot("set", "the host's name")
            }
            Change::Ask(_) => {
                Program::tool("hostnamectl", door)?
                    .args(["--pretty", "--static", "set-hostname", "--", self.name()])
                    .check()?;
                // It drops what it does not like in a name, and says nothing.
                match self.observe(door)?.running {
                    now if now == self.name() => Ok(()),
                    now => refuse!("systemd made the name '{now}', since it does not allow '{}'", self.name()),
                }
            }
        }
    }

    fn describe(&self, seen: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        if report.failed() {
            return;
        }
        if report.changed() {
            let [before, after] = [&*seen.running, self.name()].map(|name| format!("hostname = {name}\n"));
            report.returned_diff = Some(to_value(json!({"before": before, "after": after})));
        }
        let setup = proto::Setup {
            gather_subset: ["!all", "!min", "platform"].map(Into::into).into(),
            filter: ["hostname", "nodename", "fqdn", "domain"].map(Into::into).into(),
            ..Default::default()
        };
        let mut gathered = Report::default();
        let mut ansible_facts = setup.read(context, &mut gathered).ok().and(gathered.returns.ansible_facts);
        // In a preview too, later tasks see the new name.
        for fact in ansible_facts.iter_mut().flat_map(|facts| &mut facts.entries) {
            match fact.key.as_str() {
                "ansible_nodename" => fact.value = Some(to_value(self.name().into())),
                "ansible_hostname" => fact.value = Some(to_value(self.name().split('.').next().into())),
                _ => {}
            }
        }
        report.returns = proto::HostnameResult { name: self.name.clone(), ansible_facts };
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![resource("setting", "hostname")]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Hostname {
    fn healing(&self) -> Healing {
        Healing::Guarded("a network setting")
    }
}
