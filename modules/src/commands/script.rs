//! `script`.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use hostwright_proto as proto;

use super::Observed;
use crate::driver::{Claim, Module, Report};
use crate::failure::{Attempt, Failure, Result, refuse};
use crate::files::work_folder::WorkFolder;
use crate::host::config_file::file_name;
use crate::host::program::Program;
use crate::host::words;
use crate::locks::Lock;
use crate::{Context, Environment, Healing, Intent};

impl Module for proto::Script {
    type Observed = Observed;
    /// The folder to run it in.
    type Change = Option<PathBuf>;
    type Returns = proto::ScriptResult;

    fn observe(&self, context: &Context) -> Result<Observed> {
        Ok(super::observe(Vec::new(), &options(self), context))
    }

    fn decide(&self, seen: &Observed, report: &mut Report<Self::Returns>) -> Result<Vec<Self::Change>> {
        if let Some(reason) = &seen.needless {
            let guard = if reason.ends_with("exists") { "creates" } else { "removes" };
            (report.skipped, report.msg) = (true, Some(format!("{reason}, matching {guard} option")));
            return Ok(Vec::new());
        }
        if !seen.folder_exists {
            return Err(Failure::missing(format!("chdir: {} is not a folder", self.chdir())));
        }
        Ok(vec![seen.folder.clone()])
    }

    fn apply(&self, folder: &Self::Change, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let Some(content) = &self.content else { refuse!("the task has no script") };
        let scratch = WorkFolder::temporary(context)?;
        let path = scratch.path().join(file_name("the script", self.file_name())?);
        let file = OpenOptions::new().write(true).create_new(true).mode(0o700).open(&path);
        file.and_then(|mut file| context.link.fetch(content, &mut file)).cannot("write", &path)?;
        let line =
            format!("{} {} {}", self.executable(), words::join(&[hostwright_ostext::from_os(&path)]), self.arguments());
        let program = Program::users("/bin/sh", context).args(["-c", &line]);
        super::raw::run(
            folder.iter().fold(program, |program, folder| program.folder(folder)),
            &mut report.returns.ending,
        )
    }

    fn describe(&self, _: &Observed, context: &Context, report: &mut Report<Self::Returns>) {
        report.changed |= report.returns.ending.is_some();
        // Only a guard can tell whether running would change anything.
        if context.intent == Intent::Preview && report.changed && self.creates().is_empty() && self.removes().is_empty()
        {
            (report.changed, report.skipped) = (false, true);
        }
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        super::locks(&options(self), context)
    }
}

fn options(script: &proto::Script) -> Option<proto::CommandOptions> {
    let proto::Script { chdir, creates, removes, .. } = script.clone();
    Some(proto::CommandOptions { chdir, creates, removes, ..Default::default() })
}
