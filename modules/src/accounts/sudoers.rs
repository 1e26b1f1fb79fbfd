//! `sudoers`.

use std::path::{Path, PathBuf};

use hostwright_proto as proto;
use proto::Presence;
use proto::sudoers::Validation;

use crate::driver::{Claim, Module, Report};
use crate::failure::{Result, refuse};
use crate::files::change::Change;
use crate::host::config_file::{ConfigFile, file_changes, file_name, one_line, with_mode};
use crate::host::{expand, program};
use crate::{Context, Environment, Healing};

pub(crate) struct Observed {
    file: ConfigFile,
    has_visudo: bool,
    folder_exists: bool,
}

impl Module for proto::Sudoers {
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
        report
            .unmet
            .extend((!seen.folder_exists).then(|| format!("the folder {} does not exist", self.sudoers_path())));
        let validates = match self.validation() {
            Validation::Absent => false,
            Validation::Required => true,
            Validation::Detect | Validation::Unspecified => seen.has_visudo,
        };
        seen.file.write_checked(&rule(self)?, validates.then_some("visudo -c -f %s"))
    }

    file_changes!();

    fn healing(&self) -> Healing {
        Healing::Guarded("a sudo rule")
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        vec![Claim::File(expand::canonical(&path(self)))]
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
