//! Warm Python interpreters. Each is forked for each task, so that no task sees another's state.
//!
//! A user's tasks run in one process, so its interpreters are that user's. They end when it does.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hostwright_host::failure::{Attempt, Result, refuse};
use hostwright_host::program::{OUTPUT_LIMIT, Output, Program};
use hostwright_host::{Context, Environment};
use hostwright_ostext::{from_bytes, to_bytes};
use hostwright_proto::Bridged;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use super::{Ready, payloads};

const SERVER: &str = include_str!("fork_server.py");
/// The source goes in a variable, so that the process list stays short.
const START: &str = "import os; exec(os.environ.pop('HOSTWRIGHT_FORK_SERVER'))";
/// Python, its C library or its loader read these as they start, so other values need another interpreter.
const READ_AT_START: [&str; 9] = ["PYTHON", "LD_", "LC_", "LANG", "HOME", "PATH", "TZ", "OPENSSL_", "VIRTUAL_ENV"];
const MOST_WARM: usize = 4;
const TICK: Duration = Duration::from_millis(50);

struct Warm {
    command: Vec<String>,
    environment: Environment,
    /// It ends when this closes, and its tasks have ended.
    control: UnixStream,
    complaints: File,
}

/// The oldest comes first.
static WARM: Mutex<Vec<Arc<Warm>>> = Mutex::new(Vec::new());

fn all_warm() -> MutexGuard<'static, Vec<Arc<Warm>>> {
    WARM.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The files that a task is given.
struct Streams {
    request: File,
    stdout: File,
    stderr: File,
}

pub(super) fn run(task: &Bridged, ready: &Ready, context: &Context) -> Result<Output> {
    let streams = Streams::for_task(task, context).cannot("prepare", "the module")?;
    let digest = task.payload.as_ref().map(|blob| &blob.sha256[..]).unwrap_or_default();
    // A warm one turns a task down if the host's Python has changed. Nothing has run by then.
    let mut complaint = String::new();
    for _ in 0..3 {
        let warm = find_or_start(&ready.interpreter, context)?;
        if let Some(line) = warm.start_task(digest, &ready.payload, &streams, context).cannot("run", "the module")? {
            return streams.wait_for_end(line, context).cannot("run", "the module");
        }
        all_warm().retain(|other| !Arc::ptr_eq(other, &warm));
        complaint = text_of(&warm.complaints).unwrap_or_default();
    }
    refuse!("the interpreter {} does not start: {}", ready.interpreter.join(" "), complaint.trim())
}

fn find_or_start(command: &[String], context: &Context) -> Result<Arc<Warm>> {
    let mut environment = context.environment.clone();
    environment.retain(|name, _| READ_AT_START.iter().any(|start| name.starts_with(start)));
    let mut all = all_warm();
    if let Some(warm) = all.iter().find(|warm| warm.command == command && warm.environment == environment) {
        return Ok(warm.clone());
    }
    let Some((program, options)) = command.split_first() else { refuse!("the task names no interpreter") };
    let (control, theirs) = UnixStream::pair().cannot("start", program)?;
    let complaints = payloads::in_memory().cannot("start", program)?;
    Program::users(program, &Context { environment: &environment, ..*context })
        .args(options)
        .args(["-c", START])
        .env("HOSTWRIGHT_FORK_SERVER", SERVER)
        .serve(theirs.into(), complaints.try_clone().cannot("start", program)?)?;
    if all.len() >= MOST_WARM {
        all.remove(0);
    }
    let warm = Arc::new(Warm { command: command.to_vec(), environment, control, complaints });
    all.push(warm.clone());
    Ok(warm)
}

impl Warm {
    /// The line on which the task's end will be told. Closing it kills the task. `None` if nothing was started.
    fn start_task(
        &self,
        digest: &[u8],
        payload: &File,
        streams: &Streams,
        context: &Context,
    ) -> io::Result<Option<UnixStream>> {
        let (mut line, theirs) = UnixStream::pair()?;
        line.set_read_timeout(Some(TICK))?;
        let files =
            [theirs.as_fd(), payload.as_fd(), streams.request.as_fd(), streams.stdout.as_fd(), streams.stderr.as_fd()];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&files));
        if sendmsg(&self.control, &[IoSlice::new(digest)], &mut attached, SendFlags::NOSIGNAL).is_err() {
            return Ok(None);
        }
        drop(theirs);
        Ok(streams.next_number(&mut line, context)?.map(|_| line))
    }
}

impl Streams {
    fn for_task(task: &Bridged, context: &Context) -> io::Result<Self> {
        let variables = context.environment.iter().map(|(name, value)| format!("{name}={value}"));
        let fields = [task.name.clone(), task.profile.clone(), task.arguments().to_owned()];
        let fields = Vec::from_iter(fields.into_iter().chain(variables));
        if fields.iter().any(|field| field.contains('\0')) {
            return Err(io::Error::other("its environment holds a zero byte"));
        }
        let mut request = payloads::in_memory()?;
        request.write_all(&to_bytes(&fields.join("\0")))?;
        Ok(Self { request, stdout: payloads::in_memory()?, stderr: payloads::in_memory()? })
    }

    fn wait_for_end(&self, mut line: UnixStream, context: &Context) -> io::Result<Output> {
        let rc = self.next_number(&mut line, context)?.ok_or_else(|| io::Error::other("its interpreter was killed"))?;
        self.refuse_flood()?;
        Ok(Output { rc, stdout: text_of(&self.stdout)?, stderr: text_of(&self.stderr)? })
    }

    /// The server sends two: 0 just before it forks, and then the exit status. `None` if it has hung up.
    fn next_number(&self, line: &mut UnixStream, context: &Context) -> io::Result<Option<i32>> {
        let mut number = [0; 4];
        loop {
            match line.read_exact(&mut number) {
                Ok(()) => return Ok(Some(i32::from_be_bytes(number))),
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Ok(None),
                Err(_) if context.link.cancelled() => {
                    return Err(io::Error::other("the task was cancelled, or its timeout passed"));
                }
                Err(_) => self.refuse_flood()?,
            }
        }
    }

    fn refuse_flood(&self) -> io::Result<()> {
        if self.stdout.metadata()?.len().max(self.stderr.metadata()?.len()) > OUTPUT_LIMIT as u64 {
            return Err(io::Error::other("it printed more than 64 MiB"));
        }
        Ok(())
    }
}

fn text_of(file: &File) -> io::Result<String> {
    Ok(from_bytes(&payloads::content(file)?).into_owned())
}
