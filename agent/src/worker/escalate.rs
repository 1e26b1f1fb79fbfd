//! Starts a worker through sudo or su.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use hostwright_proto::Become;
use hostwright_proto::r#become::Method;
use nix::pty::PtyMaster;
use tokio::process::{Child, Command};

use super::terminal;
use crate::launch::{self, Error, Escalation, MARK, Pipes, Program, Script, Started};

/// The running program, even if its file has since been replaced.
pub(super) const SELF: &str = "/proc/self/exe";
const SUDO_PROMPT: &str = "[hostwright] password:";
/// sudo can spend half a minute on a dead name server before it says anything.
const START_LIMIT: Duration = Duration::from_secs(90);

/// The sudo or su process.
pub(super) struct Process {
    pub(super) child: Child,
    _terminal: Option<PtyMaster>,
}

pub(super) async fn start(identity: &Become) -> Result<(Started, Process), String> {
    let (mut on_terminal, mut replacing) = (false, false);
    loop {
        match attempt(identity, on_terminal, replacing).await {
            Ok(started) => return Ok(started),
            Err(Error::BadCopy(_)) if !replacing => replacing = true,
            // sudo checks `requiretty` before it asks for the password, so this costs no failed login.
            Err(Error::Ended(said)) if !on_terminal && said.contains("tty") => on_terminal = true,
            Err(Error::Ended(said)) if said.ends_with("a password is required") => {
                return Err(Error::PasswordMissing.to_string());
            }
            Err(Error::Ended(said)) if !said.is_empty() => return Err(said.trim_start_matches(": ").to_owned()),
            Err(error) => return Err(error.to_string()),
        }
    }
}

async fn attempt(identity: &Become, on_terminal: bool, replacing: bool) -> Result<(Started, Process), Error> {
    let file = std::fs::metadata(SELF)?;
    // On one host this tells builds apart as well as a hash would, without reading the file.
    let key = format!("{:x}-{:x}-{:x}", file.ino(), file.mtime(), file.len());
    let program = Program { path: SELF.into(), key, size: file.len() };
    let script = Script::for_worker(&program, &std::env::current_exe()?);
    let script = if replacing { script.replacing() } else { script }.text();

    let password = identity.password.as_deref().filter(|text| !text.is_empty());
    let line = command_line(identity, password.is_some())?;
    let (name, arguments) = line.split_first().ok_or_else(|| io::Error::other("become_exe is blank"))?;
    let (mut command, terminal) = match on_terminal {
        true => terminal::command(name).map(|(command, terminal)| (command, Some(terminal)))?,
        false => (Command::new(name), None),
    };
    let spawned = command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| io::Error::new(error.kind(), format!("cannot start {name}: {error}")))?;
    let prompt = match identity.method() {
        Method::Sudo => SUDO_PROMPT,
        // su's prompt is translated; only its colon is constant.
        Method::Su => ":",
    };
    let escalation = Escalation { prompt, password, script: &script };
    let started = launch::start(Pipes::of(&mut child)?, Some(&program), Some(escalation), START_LIMIT).await?;
    Ok((started, Process { child, _terminal: terminal }))
}

fn command_line(identity: &Become, has_password: bool) -> io::Result<Vec<String>> {
    // The real script follows on standard input: `sudo -i` would let the login shell expand its variables.
    let shell = format!("echo {MARK}script; exec /bin/sh");
    let su_command = launch::shell_command(&shell);
    let flags = identity.flags.iter().flat_map(|flags| &flags.items).map(String::as_str);
    let mut arguments = Vec::new();
    let usual = match identity.method() {
        Method::Sudo => {
            arguments.extend(identity.flags.is_none().then_some("-H"));
            arguments.extend(flags.filter(|flag| !matches!(*flag, "-n" | "--non-interactive")));
            // A prompt that gets no answer can count towards a lock-out.
            arguments.extend((!has_password).then_some("-n"));
            arguments.extend(["-S", "-p", SUDO_PROMPT, "-u", &identity.user, "--", "/bin/sh", "-c", &shell]);
            "sudo"
        }
        Method::Su => {
            arguments.extend(["-c", &su_command]);
            arguments.extend(flags);
            arguments.extend(["--", &identity.user]);
            "su"
        }
    };
    // Often more than a name, as in `sudo su -`.
    let mut line = shell_words::split(identity.program.as_deref().unwrap_or(usual))
        .map_err(|error| io::Error::other(format!("become_exe: {error}")))?;
    line.extend(arguments.into_iter().map(str::to_owned));
    Ok(line)
}
