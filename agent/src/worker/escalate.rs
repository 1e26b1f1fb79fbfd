//! Starts a worker through sudo or su, or directly in an agent that is root.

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
use crate::{SELF, account};

const SUDO_PROMPT: &str = "[hostwright] password:";
/// sudo can spend half a minute on a dead name server before it says anything.
const START_LIMIT: Duration = Duration::from_secs(90);

/// The process that was started: sudo, su, or the worker itself.
pub(super) struct Process {
    pub(super) child: Child,
    _terminal: Option<PtyMaster>,
}

pub(super) async fn start(identity: &Become) -> Result<(Started, Process), String> {
    if identity.method() == Method::Direct {
        return directly(identity).await.map_err(|error| error.to_string());
    }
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

/// Gives the worker the folder and the variables that a login, and then sudo, would.
async fn directly(identity: &Become) -> Result<(Started, Process), Error> {
    let mut command = Command::new(SELF);
    command.arg0("hostwright-agent").args([crate::WORK_ARGUMENT, "--", &identity.user]);
    command.env_clear().envs(account::login_environment(&identity.user)?);
    let login = account::find(identity.login_user.as_ref().unwrap_or(&identity.user))?;
    if identity.login_user.is_some() {
        command.env("SUDO_USER", &login.name);
        command.env("SUDO_UID", login.uid.to_string()).env("SUDO_GID", login.gid.to_string());
    }
    command.current_dir(Some(login.dir).filter(|home| home.is_dir()).unwrap_or_else(|| "/".into()));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let started = launch::start(Pipes::of(&mut child)?, None, None, START_LIMIT).await?;
    Ok((started, Process { child, _terminal: None }))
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
    // su's prompt is translated; only its colon is constant.
    let prompt = if identity.method() == Method::Su { ":" } else { SUDO_PROMPT };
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
        Method::Sudo | Method::Direct => {
            if identity.flags.is_none() {
                arguments.push("-H");
            }
            arguments.extend(flags.filter(|flag| !matches!(*flag, "-n" | "--non-interactive")));
            // A prompt that gets no answer can count towards a lock-out.
            if !has_password {
                arguments.push("-n");
            }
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
