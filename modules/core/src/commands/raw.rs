//! `raw`.

use hostwright_host::door::Door;
use hostwright_host::failure::Result;
use hostwright_host::program::Program;
use hostwright_host::{Context, expand};
use hostwright_proto as proto;
use nix::unistd::{User, getuid};

use crate::driver::healing::{CommandLine, Healing};
use crate::driver::kinds::{ActModule, Ending, Forecast};
use crate::driver::report::Report;

impl ActModule for proto::Raw {
    /// The shell.
    type Prepared = String;
    type Returns = proto::RawResult;

    fn prepare(&self, context: &Context, _: &mut Report<Self::Returns>) -> Result<Option<String>> {
        // sshd would hand the line to the login shell, and sudo to sh.
        let login = User::from_uid(getuid())
            .ok()
            .flatten()
            .filter(|_| expand::variable("SUDO_USER", context.environment).is_none());
        let login = login.map(|user| user.shell.display().to_string()).filter(|shell| shell.ends_with("sh"));
        Ok(Some(
            self.executable.clone().filter(|shell| !shell.is_empty()).or(login).unwrap_or_else(|| "/bin/sh".into()),
        ))
    }

    fn forecast(&self, _: &String, _: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        report.msg = Some("check mode does not run `raw`".into());
        Ok(Forecast::Unknown)
    }

    fn run(&self, shell: &String, door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        run(Program::users(shell, door).args(["-c", self.cmd()]), &mut report.returns.ending)
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn command_line(&self) -> Option<CommandLine<'_>> {
        Some(CommandLine { text: self.cmd(), argv: &[], is_script: false, creates: None })
    }
}

pub(super) fn run(program: Program, ending: &mut Option<proto::Ending>) -> Result<Ending> {
    let output = program.live().run()?;
    *ending = Some(proto::Ending { rc: Some(output.rc), stdout: Some(output.stdout), stderr: Some(output.stderr) });
    Ok(Ending::of_exit_status(output.rc))
}
