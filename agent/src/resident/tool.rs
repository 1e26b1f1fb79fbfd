//! Runs the system's own tools.

use std::io;
use std::process::{Command, Output, Stdio};

use hostwright_host::program::SYSTEM_PATH;

/// What a program printed. It must succeed.
pub(super) fn run(program: &str, arguments: &[&str]) -> io::Result<String> {
    let Output { status, stdout, stderr } = start(program, arguments)?;
    if !status.success() {
        let said = String::from_utf8_lossy(if stderr.is_empty() { &stdout } else { &stderr });
        return Err(io::Error::other(format!("`{program} {}` failed: {}", arguments.join(" "), said.trim())));
    }
    Ok(String::from_utf8_lossy(&stdout).trim_end().to_owned())
}

/// Whether a program is installed and succeeds.
pub(super) fn says_yes(program: &str, arguments: &[&str]) -> bool {
    start(program, arguments).is_ok_and(|output| output.status.success())
}

pub(crate) fn start(program: &str, arguments: &[&str]) -> io::Result<Output> {
    let mut command = Command::new(program);
    command.args(arguments).env("PATH", SYSTEM_PATH).env("LC_ALL", "C").stdin(Stdio::null());
    command.output().map_err(|error| io::Error::new(error.kind(), format!("cannot start {program}: {error}")))
}
