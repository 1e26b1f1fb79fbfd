//! `k8s_exec`.

use hostwright_core_modules::driver::healing::Healing;
use hostwright_core_modules::driver::kinds::{ActModule, Ending, Forecast};
use hostwright_core_modules::driver::report::Report;
use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Program;
use hostwright_host::{Context, words};
use hostwright_proto as proto;

use super::api::Access;
use crate::Clusters;

/// kubectl's own last line, by which the program's failure differs from kubectl's.
const ENDED: &str = "command terminated with exit code ";

impl ActModule<Clusters> for proto::K8sExec {
    /// The command's words.
    type Prepared = Vec<String>;
    type Returns = proto::K8sExecResult;

    fn prepare(&self, _: &Context, _: &mut Report<Self::Returns>) -> Result<Option<Vec<String>>> {
        words::split(self.command()).map(Some)
    }

    fn forecast(&self, _: &Vec<String>, _: &Context, report: &mut Report<Self::Returns>) -> Result<Forecast> {
        report.msg = Some("the command would have run in the pod".into());
        Ok(Forecast::Unknown)
    }

    fn run(&self, command: &Vec<String>, door: &Door, report: &mut Report<Self::Returns>) -> Result<Ending> {
        let kubectl = Access::new(&self.access, &self.login, door)?.for_kubectl(door)?;
        let exec = kubectl.prepare(Program::users(super::api::locate_kubectl(door)?, door)).args(["exec", "--quiet"]);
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
        Ok(Ending::of_exit_status(output.rc))
    }

    fn healing(&self) -> Healing {
        super::UNCOVERED
    }
}
