//! A tool's failure as return values, which playbooks test in `failed_when`.

use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::Output;
use hostwright_host::step::Step;
use hostwright_host::{Context, words};
use hostwright_proto::ToolFailure;

/// As [`Step::check`].
pub(crate) fn check_step(step: &Step, context: &Context, returned: &mut Option<ToolFailure>) -> Result<String> {
    let program = step.program(context)?;
    let cmd = words::split(&program.line())?;
    let checked = check_output(step.tool(), program.run()?, returned);
    if let Some(failure) = returned {
        failure.cmd = cmd;
    }
    checked
}

/// What it printed, if it succeeded.
pub(crate) fn check_output(tool: &str, output: Output, returned: &mut Option<ToolFailure>) -> Result<String> {
    if output.rc == 0 {
        return Ok(output.stdout);
    }
    let complaint = output.complaint();
    let Output { rc, stdout, stderr } = output;
    *returned = Some(ToolFailure { cmd: Vec::new(), rc: Some(rc), stdout: Some(stdout), stderr: Some(stderr) });
    refuse!("{tool} failed: {complaint}")
}
