//! `script`.

use std::path::PathBuf;

use hostwright_host::config_file::file_name;
use hostwright_host::door::Door;
use hostwright_host::failure::{Failure, Result, refuse};
use hostwright_host::files::work_folder::WorkFolder;
use hostwright_host::foresight;
use hostwright_host::locks::Lock;
use hostwright_host::program::Program;
use hostwright_host::{Context, words};
use hostwright_proto as proto;

use super::Guard;
use crate::driver::healing::{CommandLine, Healing};
use crate::driver::kinds::{ActModule, Ending, Forecast};
use crate::driver::report::Report;

impl ActModule for proto::Script {
    /// The folder to run it in.
    type Prepared = Option<PathBuf>;
    type Returns = proto::ScriptResult;

    fn prepare(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<Option<Self::Prepared>> {
        if let Some(guard) = super::stopping_guard(&options(self), context) {
            let option = match guard {
                Guard::Creates(_) => "creates",
                Guard::Removes(_) => "removes",
            };
            report.skip(&format!("{}, matching {option} option", guard.finding("")));
            return Ok(None);
        }
        let folder = super::folder(&options(self), context);
        if let Some(folder) = folder.as_ref().filter(|folder| !foresight::is_folder(folder, context)) {
            return Err(Failure::lacks_folder(folder, format!("chdir: {} is not a folder", self.chdir())));
        }
        Ok(Some(folder))
    }

    fn forecast(&self, _: &Self::Prepared, _: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        if !super::has_guard(&options(self)) {
            report.msg = Some("without `creates` or `removes`, check mode cannot tell what a script would do".into());
        }
        Ok(super::forecast(&options(self)))
    }

    fn run(&self, folder: &Self::Prepared, door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        let Some(content) = &self.content else { refuse!("the task has no script") };
        let scratch = WorkFolder::temporary(door)?;
        let name = file_name("the script", self.file_name())?;
        let path = scratch.fill(name, 0o700, |file| door.link.fetch(content, file))?;
        let mut command = if self.executable().is_empty() { scratch.interpreter_for(&path)? } else { Vec::new() };
        command.push(hostwright_ostext::from_os(&path));
        let line = format!("{} {} {}", self.executable(), words::join(&command), self.arguments());
        let program = Program::users("/bin/sh", door).args(["-c", &line]);
        super::raw::run(
            folder.iter().fold(program, |program, folder| program.folder(folder)),
            &mut report.returns.ending,
        )
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn locks(&self, context: &Context) -> Vec<Lock> {
        super::locks(&Some(options(self)), context)
    }

    fn command_line(&self) -> Option<CommandLine<'_>> {
        Some(CommandLine { text: self.cmd(), argv: &[], is_script: true, creates: self.creates.as_deref() })
    }
}

fn options(script: &proto::Script) -> proto::CommandOptions {
    let proto::Script { chdir, creates, removes, .. } = script.clone();
    proto::CommandOptions { chdir, creates, removes, ..Default::default() }
}
