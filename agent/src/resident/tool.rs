//! The system's own tools, for work outside any task.

use std::io;
use std::sync::LazyLock;

use hostwright_host::program::{self, SYSTEM_PATH};
use hostwright_host::step::Step;
use hostwright_host::{Context, Environment, Intent};

/// Whatever `PATH` the agent was started with is left out.
fn context() -> Context<'static> {
    static VARIABLES: LazyLock<Environment> = LazyLock::new(|| [("PATH".into(), SYSTEM_PATH.into())].into());
    Context { environment: &VARIABLES, ..Context::unlinked(Intent::Apply) }
}

pub(super) fn is_installed(name: &str) -> bool {
    program::find(name, &context()).is_some()
}

/// What it printed. It must succeed.
pub(crate) fn run(step: Step) -> io::Result<String> {
    let output = step.run(&context())?;
    if output.rc != 0 {
        return Err(io::Error::other(format!("`{}` failed: {}", step.line(), output.complaint())));
    }
    Ok(output.stdout.trim_end().to_owned())
}

/// What it printed, whatever its exit status. That is nothing if it cannot be started.
pub(crate) fn printed(step: Step) -> String {
    step.run(&context()).map(|output| output.stdout).unwrap_or_default()
}
