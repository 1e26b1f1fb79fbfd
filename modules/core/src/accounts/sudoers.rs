//! `sudoers`.

use std::path::{Path, PathBuf};

use hostwright_host::claim::Claim;
use hostwright_host::config_file::{ConfigFile, file_name, one_line, with_mode};
use hostwright_host::door::Door;
use hostwright_host::effect::Effect;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::files::change::Change;
use hostwright_host::{Context, Environment, expand, program};
use hostwright_proto as proto;
use proto::Presence;
use proto::sudoers::Validation;

use crate::driver::healing::Healing;
use crate::driver::kinds::{Healable, StateModule};
use crate::driver::report::Report;

pub struct Observed {
    file: ConfigFile,
    has_visudo: bool,
    folder_exists: bool,
}

impl StateModule for proto::Sudoers {
    type Observed = Observed;
    type Change = Change;
    type Returns = proto::SudoersResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        file_name("name", self.name())?;
        Ok(Observed {
            file: ConfigFile::observe(path(self), Some(&with_mode(0o440)), context)?,
            has_visudo: program::find("visudo", context).is_some(),
            folder_exists: Path::new(self.sudoers_path()).is_dir(),
        })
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
            report.unmet.push(format!("the folder {} does not exist", self.sudoers_path()));
        }
        let validates = match self.validation() {
            Validation::Absent => false,
            Validation::Required => true,
            Validation::Detect | Validation::Unspecified => seen.has_visudo,
        };
        seen.file.write_checked(&rule(self)?, validates.then_some("visudo -c -f %s"))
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
    Ok(format!("{}\n", one_line("a rule", &rule)?))
}
