//! `sudoers`.

use std::path::{Path, PathBuf};

use hostwright_host::claim::Claim;
use hostwright_host::config_file::{ConfigFile, file_name, one_line, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::Failure;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::program::{self, Output, Program};
use hostwright_host::{Context, Environment, Intent, expand};
use hostwright_proto as proto;
use proto::Presence;
use proto::sudoers::Validation;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    file: ConfigFile,
    /// What visudo says of a rule that is to be written and checked.
    verdict: Option<Output>,
    folder_exists: bool,
}

impl StateModule for proto::Sudoers {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::SudoersResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        file_name("name", self.name())?;
        let file = ConfigFile::observe(path(self), Some(&with_mode(0o440)), context)?;
        let mut verdict = None;
        if self.state() != Presence::Absent && file.text() != rule(self)? && validates(self, context) {
            verdict = Some(Program::tool("visudo", context)?.args(["-c", "-f", "-"]).input(rule(self)?).run()?);
        }
        Ok(Observed { file, verdict, folder_exists: Path::new(self.sudoers_path()).is_dir() })
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Change>> {
        if self.state() == Presence::Absent {
            return seen.file.remove();
        }
        if self.name().contains('.') || self.name().ends_with('~') {
            report
                .warnings
                .push(format!("sudo ignores '{}', as it does any name with a dot or a final ~", self.name()));
        }
        if !seen.folder_exists {
            let folder = self.sudoers_path();
            report.unmet.push(Failure::lacks_folder(folder, format!("the folder {folder} does not exist")));
        }
        if let Some(verdict) = seen.verdict.as_ref().filter(|verdict| verdict.rc != 0) {
            let (stdout, stderr) = (Some(verdict.stdout.clone()), Some(verdict.stderr.clone()));
            report.returns.failure = Some(proto::ToolFailure { stdout, stderr, ..Default::default() });
            refuse!("Failed to validate sudoers rule: {}", verdict.complaint());
        }
        seen.file.write(&rule(self)?)
    }

    fn effects(&self, change: &Change, _: &Observed, context: &Context) -> Vec<Effect> {
        vec![change.effect(context)]
    }

    fn apply(&self, change: &Change, door: &Door, _: &mut Report<Self::Returns>) -> Result<()> {
        change.apply(door).map(drop)
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::File(expand::canonical(&path(self)))]
    }

    fn may_be_look(&self) -> bool {
        true
    }
}

impl Healable for proto::Sudoers {
    fn healing(&self) -> Healing {
        Healing::Guarded("a sudo rule")
    }
}

fn path(task: &proto::Sudoers) -> PathBuf {
    Path::new(task.sudoers_path()).join(task.name())
}

/// In a preview, an earlier task may not have installed sudo yet.
fn validates(task: &proto::Sudoers, context: &Context) -> bool {
    match task.validation() {
        Validation::Absent => false,
        Validation::Required if context.intent == Intent::Apply => true,
        _ => program::find("visudo", context).is_some(),
    }
}

fn rule(task: &proto::Sudoers) -> Result<String> {
    let who = match (task.user(), task.group()) {
        ("", "") => refuse!("a rule needs a user or a group"),
        ("", group) => format!("%{group}"),
        (user, _) => user.into(),
    };
    let runas = task.runas.as_ref().map(|runas| format!("({runas})")).unwrap_or_default();
    let tags = [("NOEXEC:", task.noexec()), ("NOPASSWD:", task.nopassword()), ("SETENV:", task.setenv())];
    let tags: String = tags.into_iter().filter(|(_, on)| *on).map(|(tag, _)| tag).collect();
    let rule = format!("{who} {}={runas}{tags} {}", task.host(), task.commands.join(", "));
    let mut text = String::new();
    for setting in &task.defaults {
        text.push_str(&format!("Defaults:{who} {}\n", one_line("each of defaults", setting)?));
    }
    Ok(format!("{text}{}\n", one_line("a rule", &rule)?))
}
