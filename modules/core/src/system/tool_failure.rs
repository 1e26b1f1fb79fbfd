//! A tool's failure as return values, which playbooks test in `failed_when`.

use hostwright_host::program::Output;
use hostwright_proto::ToolFailure;

pub(crate) fn returned(output: &Output) -> Option<ToolFailure> {
    Some(ToolFailure { rc: Some(output.rc), stdout: Some(output.stdout.clone()), stderr: Some(output.stderr.clone()) })
}
