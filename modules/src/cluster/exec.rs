//! `k8s_exec`.

use hostwright_proto as proto;

use super::api::Access;
use crate::driver::{Claim, Module, Report};
use crate::failure::{Result, refuse};
use crate::host::program::Program;
use crate::host::words;
use crate::{Context, Environment, Healing, Intent};

/// kubectl's own last line, by which the program's failure differs from kubectl's.
const ENDED: &str = "command terminated with exit code ";

impl Module for proto::K8sExec {
    type Observed = ();
    type Change = Vec<String>;
    type Returns = proto::K8sExecResult;

    fn observe(&self, _: &Context) -> Result<()> {
        Ok(())
    }

    fn decide(&self, (): &(), _: &mut Report<Self::Returns>) -> Result<Vec<Vec<String>>> {
        Ok(vec![words::split(self.command())?])
    }

    fn apply(&self, command: &Vec<String>, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let kubectl = Access::new(&self.access, &self.login, context)?.for_kubectl(context)?;
        let exec =
            kubectl.prepare(Program::users(super::api::locate_kubectl(context)?, context)).args(["exec", "--quiet"]);
        let exec = exec.args([format!("--namespace={}", self.namespace()), format!("pod/{}", self.pod())]);
        let output =
            exec.args(self.container.iter().map(|name| format!("--container={name}"))).arg("--").args(command).run()?;
        let stderr = match output.stderr.strip_suffix(&format!("{ENDED}{}\n", output.rc)) {
            Some(own) => own.to_owned(),
            None if output.rc == 0 => output.stderr,
            None => refuse!("cannot run it in the pod {}/{}: {}", self.namespace(), self.pod(), output.complaint()),
        };
        let rc = Some(output.rc);
        report.returns =
            proto::K8sExecResult { rc, return_code: rc, stdout: Some(output.stdout), stderr: Some(stderr) };
        if output.rc != 0 {
            refuse!("non-zero return code");
        }
        Ok(())
    }

    fn describe(&self, (): &(), context: &Context, report: &mut Report<Self::Returns>) {
        match context.intent {
            Intent::Preview => report.skip("the command would have run in the pod"),
            Intent::Apply => report.changed = report.returns.rc.is_some(),
        }
    }

    fn claims(&self, _: &Environment) -> Vec<Claim> {
        Vec::new()
    }

    fn healing(&self) -> Healing {
        super::UNCOVERED
    }
}
