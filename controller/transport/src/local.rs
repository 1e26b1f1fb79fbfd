//! The `local` transport: this program, started again as the agent.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use hostwright_agent::launch::{self, Pipes, Started};
use tokio::process::Command;

use super::{Link, Result, Unreachable};

const START_LIMIT: Duration = Duration::from_secs(60);

pub(super) async fn connect(folder: &Path) -> Result<Link> {
    let started =
        start(folder).await.map_err(|error| Unreachable::new(format!("cannot start the local agent: {error}")))?;
    Link::open(started, ()).await
}

async fn start(folder: &Path) -> std::result::Result<Started, launch::Error> {
    let mut child = Command::new(std::env::current_exe()?)
        .arg0("hostwright-agent")
        .arg(hostwright_agent::SERVE_ARGUMENT)
        .current_dir(folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    launch::start(Pipes::of(&mut child)?, None, None, START_LIMIT).await
}
