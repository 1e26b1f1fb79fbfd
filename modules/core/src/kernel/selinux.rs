//! `selinux`.

use std::fs;
use std::path::Path;

use hostwright_host::claim::{Claim, resource};
use hostwright_host::config_file::{ConfigFile, file_name};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Attempt, Failure, Result, refuse};
use hostwright_host::files::change::Change as FileChange;
use hostwright_host::files::selinux::{ENFORCE, enabled};
use hostwright_host::stake::Stake;
use hostwright_host::step::{Step, spelt};
use hostwright_host::text::{self, append, assigned};
use hostwright_host::{Context, Environment, expand, program};
use hostwright_proto as proto;
use proto::selinux::State;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;
use crate::live;

pub struct Observed {
    running: State,
    config: ConfigFile,
    policy_exists: bool,
    /// For each boot entry, whether it has `selinux=0`.
    switched_off: Vec<bool>,
}

pub enum Change {
    Enforce(bool),
    File(Box<FileChange>),
    Boot(Step),
}

impl StateModule for proto::Selinux {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::SelinuxResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        let running = match enabled().then(|| fs::read(ENFORCE)).transpose().cannot("read", ENFORCE)? {
            Some(flag) if flag.starts_with(b"1") => State::Enforcing,
            Some(_) => State::Permissive,
            None => State::Disabled,
        };
        let asks_grubby = self.update_kernel_param() && program::find("grubby", context).is_some();
        let entries = if asks_grubby { Step::new("grubby --info=ALL").check(context)? } else { String::new() };
        let arguments = entries.lines().filter_map(|line| line.strip_prefix("args="));
        Ok(Observed {
            running,
            config: ConfigFile::observe(self.configfile(), None, context)?,
            policy_exists: Path::new("/etc/selinux").join(self.policy()).join("policy").exists(),
            switched_off: arguments.map(|words| words.split([' ', '"']).any(|word| word == "selinux=0")).collect(),
        })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        let (path, state, old) = (self.configfile(), self.state(), seen.config.text());
        if !seen.config.exists() {
            return Err(Failure::lacks_file(
                path,
                format!("Unable to find file {path}: install the SELinux policy's package"),
            ));
        }
        let (name, running) = (spelt(state.as_str_name()), spelt(seen.running.as_str_name()));
        let (old_state, old_policy) = (assigned(old, "SELINUX"), assigned(old, "SELINUXTYPE"));
        let (mut said, mut changes) = (Vec::new(), Vec::new());
        if let Some(policy) = policy(self)?.filter(|policy| Some(*policy) != old_policy) {
            if !seen.policy_exists {
                let msg = format!("Policy {policy} does not exist in /etc/selinux/");
                report.unmet.push(Failure::lacks_folder(format!("/etc/selinux/{policy}"), msg));
            }
            said.push(format!(
                "SELinux policy configuration in '{path}' changed from '{}' to '{policy}'",
                old_policy.unwrap_or("None")
            ));
        }
        let reboot_required = (state == State::Disabled) != (seen.running == State::Disabled);
        if reboot_required {
            report.warnings.push(format!("SELinux becomes {name} only at the next boot"));
        }
        // Until that boot, permissive is the nearest thing to disabled.
        if seen.running != State::Disabled && (state == State::Enforcing) != (seen.running == State::Enforcing) {
            changes.push(Change::Enforce(state == State::Enforcing));
            if !reboot_required {
                said.push(format!("SELinux state changed from '{running}' to '{name}'"));
            }
        }
        if old_state != Some(&name) {
            said.push(format!("Config SELinux state changed from '{}' to '{name}'", old_state.unwrap_or("None")));
        }
        changes.extend(seen.config.write(&edit(self, old)?)?.into_iter().map(|write| Change::File(write.into())));
        if seen.switched_off.contains(&(state != State::Disabled)) {
            let verb = if state == State::Disabled { "--args" } else { "--remove-args" };
            changes.push(Change::Boot(Step::new("grubby --update-kernel=ALL").args([verb, "selinux=0"])));
            said.push(format!(
                "Kernel SELinux state changed to '{}'",
                if state == State::Disabled { "disabled" } else { "enabled" }
            ));
        }
        report.msg = Some(said.join(", "));
        report.returns = proto::SelinuxResult {
            configfile: self.configfile.clone(),
            policy: policy(self)?.or(old_policy).map(Into::into),
            state: self.state,
            reboot_required: Some(reboot_required),
        };
        Ok(changes)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![match change {
            Change::Enforce(on) => Effect::update(resource("SELinux", "mode"))
                .changing("enforcing", !on, on)
                .journalled()
                .because(format!("SELinux is {}", if *on { "permissive" } else { "enforcing" }))
                .shown_as(Step::new("setenforce").arg(if *on { "1" } else { "0" }).diff()),
            Change::File(write) => write.effect(context),
            Change::Boot(step) => {
                Effect::add_or_remove(self.state() == State::Disabled, resource("kernel argument", "selinux=0"))
                    .because("the kernel's arguments differ on selinux=0")
                    .shown_as(step.diff())
            }
        }]
    }

    fn at_stake(&self, change: &Change, _: &Observed, _: &Context) -> Vec<Stake> {
        let Change::Enforce(_) = change else { return Vec::new() };
        vec![Stake::live(resource(live::KERNEL_FILE, ENFORCE), None)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        match change {
            Change::Enforce(on) => door.tell_kernel(ENFORCE, if *on { "1" } else { "0" }).cannot("write", ENFORCE),
            Change::File(write) => write.apply(door).map(drop),
            Change::Boot(step) => step.check(door).map(drop),
        }
    }

    fn claims(&self, environment: &Environment) -> Vec<Claim> {
        let path = expand::claimed_through_link(self.configfile(), environment);
        vec![Claim::FileKey(proto::FileKey { path, key: "SELINUX".into() }), resource("SELinux", "mode")]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Selinux {
    fn healing(&self) -> Healing {
        if self.state() == State::Enforcing {
            Healing::Guarded("enforcing SELinux can lock people out")
        } else {
            Healing::Repaired
        }
    }

    fn replay(&self, content: Option<&[u8]>) -> Option<Result<Option<Vec<u8>>>> {
        Some(content.map(|old| Ok(text::encode(&edit(self, &text::decode(old))?))).transpose())
    }
}

fn policy(task: &proto::Selinux) -> Result<Option<&str>> {
    match task.policy() {
        "" if task.state() == State::Disabled => Ok(None),
        "" => refuse!("Policy is required if state is not 'disabled'"),
        policy => file_name("policy", policy).map(Some),
    }
}

fn edit(task: &proto::Selinux, config: &str) -> Result<String> {
    let state = spelt(task.state().as_str_name());
    let settings = [("SELINUX", &*state)].into_iter().chain(policy(task)?.map(|policy| ("SELINUXTYPE", policy)));
    text::as_unix(config, |old| {
        let mut text = old.to_owned();
        for (name, value) in settings {
            let setting = format!("{name}={value}\n");
            let is_wrong = |line: &str| assigned(line, name).is_some_and(|old| old != value);
            text = text.split_inclusive('\n').map(|line| if is_wrong(line) { &setting } else { line }).collect();
            if assigned(&text, name).is_none() {
                append(&mut text, &setting);
            }
        }
        Ok(text)
    })
}
