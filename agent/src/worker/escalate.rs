//! Starts a worker through sudo or su, or directly in an agent that is root.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::time::Duration;

use hostwright_proto::Become;
use hostwright_proto::r#become::Method;
use nix::pty::PtyMaster;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use super::terminal;
use crate::launch::{self, Error, Escalation, MARK, Pipes, Program, Script, Started};
use crate::{SELF, account};

const SUDO_PROMPT: &str = "[hostwright] password:";
/// How sudo and sudo-rs end with `-n`.
const WANTS_PASSWORD: [&str; 2] = ["a password is required", "interactive authentication is required"];
/// sudo can spend half a minute on a dead name server before it says anything.
const START_LIMIT: Duration = Duration::from_secs(90);

/// The process that was started: sudo, su, or the worker itself.
pub(crate) struct Process {
    pub(super) child: Child,
    _terminal: Option<PtyMaster>,
}

impl Process {
    pub(crate) fn plain(child: Child) -> Self {
        Self { child, _terminal: None }
    }
}

/// How the other user comes by the program.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// The agent's own file, or a copy of the user's own.
    File,
    /// A new copy, for one that did not start.
    NewCopy,
    /// The agent's own file, handed over open, for a user who has no folder that allows programs. sudo passes on only
    /// the standard streams, so the file is standard output, and the messages go both ways on standard input.
    Descriptor,
}

pub(super) async fn start(identity: &Become, remote_tmp: Option<&str>) -> Result<(Started, Process), String> {
    if identity.method() == Method::Direct {
        return directly(identity).await.map_err(|error| error.to_string());
    }
    let (mut on_terminal, mut source) = (false, Source::File);
    loop {
        match attempt(identity, remote_tmp, on_terminal, source).await {
            Ok(started) => return Ok(started),
            Err(Error::BadCopy(_)) if source == Source::File => source = Source::NewCopy,
            Err(nowhere @ Error::Nowhere(_)) => {
                let last_resort = attempt(identity, remote_tmp, on_terminal, Source::Descriptor).await;
                return last_resort.map_err(|_| nowhere.to_string());
            }
            // sudo checks `requiretty` before it asks for the password, so this costs no failed login.
            Err(Error::Ended(said)) if !on_terminal && said.contains("tty") => on_terminal = true,
            Err(Error::Ended(said)) if WANTS_PASSWORD.iter().any(|words| said.ends_with(words)) => {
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
    let (child, pipes) = spawn(command)?;
    let started = launch::start(pipes, None, None, START_LIMIT).await?;
    Ok((started, Process::plain(child)))
}

async fn attempt(
    identity: &Become,
    remote_tmp: Option<&str>,
    on_terminal: bool,
    source: Source,
) -> Result<(Started, Process), Error> {
    let file = std::fs::metadata(SELF)?;
    // On one host this tells builds apart as well as a hash would, without reading the file.
    let key = format!("{:x}-{:x}-{:x}", file.ino(), file.mtime(), file.len());
    let program = Program { path: SELF.into(), key, keyed_bytes: 0, size: file.len() };
    let script = Script::for_worker(&program, remote_tmp, &std::env::current_exe()?);
    let script = if source == Source::NewCopy { script.replacing() } else { script }.text();

    let password = identity.password.as_deref().filter(|text| !text.is_empty());
    let line = command_line(identity, password.is_some(), source)?;
    let (name, arguments) = line.split_first().ok_or_else(|| io::Error::other("become_exe is blank"))?;
    let (mut command, terminal) = match on_terminal {
        true => terminal::command(name).map(|(command, terminal)| (command, Some(terminal)))?,
        false => (Command::new(name), None),
    };
    command.args(arguments);
    let spawned = if source == Source::Descriptor { spawn_with_own_file(command) } else { spawn(command) };
    let (mut child, pipes) =
        spawned.map_err(|error| io::Error::new(error.kind(), format!("cannot start {name}: {error}")))?;
    let is_prompt = if identity.method() == Method::Su { is_su_prompt } else { is_sudo_prompt };
    let escalation = Escalation { asker: &mut child, is_prompt, password, script: &script };
    let started = launch::start(pipes, Some(&program), Some(escalation), START_LIMIT).await?;
    Ok((started, Process { child, _terminal: terminal }))
}

fn spawn(mut command: Command) -> io::Result<(Child, Pipes)> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let pipes = Pipes::of(&mut child)?;
    Ok((child, pipes))
}

fn spawn_with_own_file(mut command: Command) -> io::Result<(Child, Pipes)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    let mut child = command.stdin(OwnedFd::from(theirs)).stdout(File::open(SELF)?).stderr(Stdio::piped()).spawn()?;
    let stderr = child.stderr.take().ok_or(io::ErrorKind::NotConnected)?;
    ours.set_nonblocking(true)?;
    let (stdout, stdin) = UnixStream::from_std(ours)?.into_split();
    Ok((child, Pipes { stdin: Box::new(stdin), stdout: Box::new(stdout), stderr: Box::new(stderr) }))
}

/// sudo shows ours alone. sudo-rs shows it in brackets, before PAM's own.
fn is_sudo_prompt(line: &str) -> bool {
    line.contains(SUDO_PROMPT)
}

/// It is translated, so only its colon is constant. su also writes its own name apart from the rest of a complaint.
fn is_su_prompt(line: &str) -> bool {
    line.ends_with(':') && line != "su:"
}

fn command_line(identity: &Become, has_password: bool, source: Source) -> io::Result<Vec<String>> {
    let shell = match source {
        // The real script follows on standard input: `sudo -i` would let the login shell expand its variables.
        Source::File | Source::NewCopy => format!("echo {MARK}script; exec /bin/sh"),
        Source::Descriptor => format!("exec /proc/self/fd/1 {} --reply-on-stdin", crate::WORK_ARGUMENT),
    };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_a_prompt_from_the_start_of_a_complaint() {
        for (line, of_sudo, of_su) in [
            ("[hostwright] password:", true, true),
            ("[sudo: [hostwright] password:] Password:", true, true),
            ("Passwort:", false, true),
            ("su:", false, false),
            ("", false, false),
        ] {
            assert_eq!((is_sudo_prompt(line), is_su_prompt(line)), (of_sudo, of_su), "{line}");
        }
    }
}
