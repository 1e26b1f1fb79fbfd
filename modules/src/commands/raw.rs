//! `raw`.

use hostwright_proto as proto;
use nix::unistd::{User, getuid};

use crate::driver::{Claim, Module, Report};
use crate::failure::{Result, refuse};
use crate::host::expand;
use crate::host::program::Program;
use crate::{Context, Environment, Healing, Intent};

impl Module for proto::Raw {
    /// The shell.
    type Observed = String;
    type Change = String;
    type Returns = proto::RawResult;

    fn observe(&self, context: &Context) -> Result<String> {
        // sshd would hand the line to the login shell, and sudo to sh.
        let login = User::from_uid(getuid())
            .ok()
            .flatten()
            .filter(|_| expand::variable("SUDO_USER", context.environment).is_none());
        let login = login.map(|user| user.shell.display().to_string()).filter(|shell| shell.ends_with("sh"));
        Ok(self.executable.clone().filter(|shell| !shell.is_empty()).or(login).unwrap_or_else(|| "/bin/sh".into()))
    }

    fn decide(&self, shell: &String, _: &mut Report<Self::Returns>) -> Result<Vec<String>> {
        Ok(vec![shell.clone()])
    }

    fn apply(&self, shell: &String, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        run(Program::users(shell, context).args(["-c", self.cmd()]), &mut report.returns.ending)
    }

    fn describe(&self, _: &String, context: &Context, report: &mut Report<Self::Returns>) {
        (report.changed, report.skipped) = (report.returns.ending.is_some(), context.intent == Intent::Preview);
    }

    fn healing(&self) -> Healing {
        Healing::Command
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }
}

pub(super) fn run(program: Program, ending: &mut Option<proto::Ending>) -> Result<()> {
    let output = program.live().run()?;
    *ending = Some(proto::Ending { rc: Some(output.rc), stdout: Some(output.stdout), stderr: Some(output.stderr) });
    if output.rc != 0 {
        refuse!("non-zero return code");
    }
    Ok(())
}
