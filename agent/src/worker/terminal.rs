//! A terminal that nobody looks at, for a sudo with `requiretty`. The worker's messages still go through pipes.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;

use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, grantpt, posix_openpt, ptsname_r, unlockpt};
use tokio::process::Command;

/// A command that runs `program` on a new terminal, which lasts until its other end is dropped.
pub(super) fn command(program: &str) -> io::Result<(Command, PtyMaster)> {
    let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC)?;
    grantpt(&master)?;
    unlockpt(&master)?;
    let mut command = Command::new(crate::SELF);
    command.arg0("hostwright-agent").args([crate::TERMINAL_ARGUMENT, &ptsname_r(&master)?, program, "--"]);
    Ok((command, master))
}

/// The child's half of [`command`]: the first terminal that a session's leader opens becomes the session's own.
pub(crate) fn exec(terminal: &Path, program: &OsStr, arguments: &[OsString]) -> io::Result<()> {
    nix::unistd::setsid()?;
    let _terminal = File::options().read(true).write(true).open(terminal)?;
    Err(std::process::Command::new(program).args(arguments).exec())
}
