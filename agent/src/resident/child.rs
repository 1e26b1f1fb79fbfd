//! Starts the processes that do the service's work.

use std::io;

use tokio::process::Command;

use crate::{SELF, account};

/// This program in another role, with the folder and the variables of root's login and none of systemd's.
pub(crate) fn command(role: &str) -> io::Result<Command> {
    let home = Some(account::find("0")?.dir).filter(|home| home.is_dir());
    let mut command = Command::new(SELF);
    command.arg0("hostwright-agent").arg(role).current_dir(home.unwrap_or_else(|| "/".into()));
    command.env_clear().envs(account::login_environment("0")?);
    Ok(command)
}
