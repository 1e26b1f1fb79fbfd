//! The one place where programs are started: by argument list, in their own process group.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use hostwright_ostext::{from_bytes, from_os, to_os};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{AccessFlags, Pid, access};

use crate::failure::{Attempt, Failure, Result};
use crate::{Context, Stream, expand};

/// The most that is kept of each output stream.
pub const OUTPUT_LIMIT: usize = 64 << 20;
/// How long the pipes of a program that has ended may stay silent, when something it left behind holds them open.
const LINGER: Duration = Duration::from_secs(1);
/// Where the system's own programs are.
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const TICK_MS: u8 = 50;

pub struct Program<'a> {
    context: Context<'a>,
    command: Command,
    input: Option<Vec<u8>>,
    live: bool,
    interruptible: bool,
    deadline: Option<Instant>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// The exit status, or minus the signal.
    pub rc: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// What the program said about its failure.
    pub fn complaint(&self) -> String {
        let said = [&self.stderr, &self.stdout].into_iter().map(|text| text.trim()).find(|text| !text.is_empty());
        said.map_or_else(|| format!("exit status {}", self.rc), str::to_owned)
    }
}

/// The task's `PATH`, and then the system's folders, which a login's often lacks.
fn search_path(context: &Context) -> String {
    match expand::variable("PATH", context.environment) {
        Some(path) if !path.is_empty() => format!("{path}:{SYSTEM_PATH}"),
        _ => SYSTEM_PATH.into(),
    }
}

pub fn find(name: &str, context: &Context) -> Option<PathBuf> {
    env::split_paths(&search_path(context))
        .map(|folder| folder.join(name))
        .find(|path| path.is_absolute() && access(path, AccessFlags::X_OK).is_ok() && path.is_file())
}

impl<'a> Program<'a> {
    /// A system tool. It speaks English, and is left to finish even if the task is cancelled.
    pub fn tool(name: &str, context: &Context<'a>) -> Result<Self> {
        let Some(path) = find(name, context) else {
            return Err(Failure::lacks_program(name, format!("the program {name} is not installed on this host")));
        };
        let program = Self { interruptible: false, ..Self::users(path, context) };
        Ok(program.env("LC_ALL", "C.UTF-8").env("LANGUAGE", "").env("PATH", search_path(context)))
    }

    /// A program that the playbook named. It gets the task's environment as it is, and is killed on cancellation.
    pub fn users(name: impl AsRef<OsStr>, context: &Context<'a>) -> Self {
        let mut command = Command::new(as_bytes(name));
        command.envs(context.environment.iter().map(|(name, value)| (name, to_os(value))));
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { context: *context, command, input: None, live: false, interruptible: true, deadline: None }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args.into_iter().map(as_bytes));
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, as_bytes(value));
        self
    }

    pub fn folder(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn user(mut self, uid: u32, gid: u32) -> Self {
        self.command.uid(uid).gid(gid);
        self
    }

    /// Without this, standard input is `/dev/null`.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// Passes the output on as it comes.
    pub fn live(self) -> Self {
        Self { live: true, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(timeout), ..self }
    }

    /// Runs it, and fails unless it succeeds.
    pub fn check(self) -> Result<Output> {
        let name = self.name();
        let output = self.run()?;
        if output.rc != 0 {
            return Err(Failure::of_program(format!("{name} failed: {}", output.complaint()), output));
        }
        Ok(output)
    }

    /// Runs it, whatever its exit status.
    pub fn run(self) -> Result<Output> {
        let name = self.name();
        self.try_run().cannot("run", name)
    }

    /// As [`Self::run`]. An error has an OS code if the program could not be started.
    pub fn try_run(mut self) -> io::Result<Output> {
        // Its arguments may hold a secret.
        tracing::debug!(program = self.name(), "starting");
        let mut child =
            self.command.stdin(if self.input.is_some() { Stdio::piped() } else { Stdio::null() }).spawn()?;
        self.attend(&mut child).map_err(|error| {
            let _ = killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL);
            // A process that is stuck in the kernel must not hold the task up.
            let _ = thread::Builder::new().spawn(move || child.wait());
            io::Error::new(error.kind(), error.to_string())
        })
    }

    /// Starts it for the caller to attend, with its standard input as a pipe too.
    pub fn start(mut self) -> Result<Child> {
        self.command.stdin(Stdio::piped()).spawn().cannot("run", self.name())
    }

    /// Starts a program that outlasts the task. It must end when the socket on its standard input closes.
    pub fn serve(mut self, socket: OwnedFd, complaints: File) -> Result<()> {
        let started = self.command.stdin(socket).stdout(Stdio::null()).stderr(complaints).spawn();
        let mut child = started.cannot("run", self.name())?;
        thread::Builder::new().spawn(move || child.wait()).map(drop).cannot("wait for", self.name())
    }

    /// Its command line, for a result.
    pub fn line(&self) -> String {
        let words = [self.command.get_program()].into_iter().chain(self.command.get_args());
        crate::words::join(&words.map(from_os).collect::<Vec<_>>())
    }

    fn name(&self) -> String {
        let program = Path::new(self.command.get_program());
        from_os(program.file_name().unwrap_or(program.as_os_str()))
    }

    fn attend(&self, child: &mut Child) -> io::Result<Output> {
        let mut unsent = self.input.as_deref().unwrap_or_default();
        let mut stdin = nonblocking(child.stdin.take())?;
        let mut pipes = [nonblocking(child.stdout.take())?, nonblocking(child.stderr.take())?];
        let mut kept = [Vec::new(), Vec::new()];
        let mut buffer = vec![0; 64 << 10];
        let mut last_heard = Instant::now();
        let mut pause = Duration::from_micros(20);
        let status = loop {
            self.may_continue()?;
            let reading = pipes.iter().flatten().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN));
            let writing = stdin.iter().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLOUT));
            let mut open: Vec<_> = reading.chain(writing).collect();
            if open.is_empty() {
                thread::sleep(pause);
                pause = (pause * 2).min(Duration::from_millis(TICK_MS.into()));
            } else {
                // An interrupted poll is only an early tick.
                let _ = poll(&mut open, TICK_MS);
            }
            if let Some(pipe) = &mut stdin {
                match pipe.write(unsent) {
                    Ok(sent) if sent < unsent.len() => unsent = &unsent[sent..],
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    _ => stdin = None,
                }
            }
            for ((slot, kept), stream) in pipes.iter_mut().zip(&mut kept).zip([Stream::Stdout, Stream::Stderr]) {
                let Some(pipe) = slot else { continue };
                match pipe.read(&mut buffer) {
                    Ok(0) => *slot = None,
                    Ok(length) => {
                        last_heard = Instant::now();
                        self.keep(stream, &buffer[..length], kept)?;
                    }
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Err(error) => return Err(error),
                }
            }
            let drained = pipes.iter().all(Option::is_none) || last_heard.elapsed() >= LINGER;
            if drained && let Some(status) = child.try_wait()? {
                break status;
            }
        };
        // It may have written its last words between the last read and its end.
        for ((pipe, kept), stream) in pipes.iter_mut().zip(&mut kept).zip([Stream::Stdout, Stream::Stderr]) {
            if let Some(length) = pipe.as_mut().and_then(|pipe| pipe.read(&mut buffer).ok()) {
                self.keep(stream, &buffer[..length], kept)?;
            }
        }
        if kept.iter().any(|bytes| bytes.len() > OUTPUT_LIMIT) {
            return Err(io::Error::other("it has ended, but printed more than 64 MiB"));
        }
        let [stdout, stderr] = kept.map(|bytes| from_bytes(&bytes).into_owned());
        Ok(Output { rc: status.code().unwrap_or_else(|| -status.signal().unwrap_or(0)), stdout, stderr })
    }

    fn keep(&self, stream: Stream, bytes: &[u8], kept: &mut Vec<u8>) -> io::Result<()> {
        if self.live && !bytes.is_empty() {
            self.context.link.output(stream, bytes);
        }
        if kept.len() <= OUTPUT_LIMIT {
            kept.extend_from_slice(bytes);
        }
        // A system tool is left to finish.
        if kept.len() > OUTPUT_LIMIT && self.interruptible {
            return Err(io::Error::other("it printed more than 64 MiB; send its output to a file"));
        }
        Ok(())
    }

    fn may_continue(&self) -> io::Result<()> {
        if self.interruptible && self.context.link.cancelled() {
            return Err(io::Error::other("the task was cancelled, or its timeout passed"));
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(())
    }
}

/// A word may be text that stands for other bytes.
fn as_bytes(word: impl AsRef<OsStr>) -> OsString {
    word.as_ref().to_str().map_or_else(|| word.as_ref().to_owned(), to_os)
}

fn nonblocking(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<File>> {
    let Some(pipe) = pipe.map(Into::into) else { return Ok(None) };
    fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(Some(pipe.into()))
}
