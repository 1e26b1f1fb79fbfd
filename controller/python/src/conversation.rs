//! One request to a worker, up to its answer. Meanwhile the worker may ask questions of its own.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hostwright_lang::mask::Secrecy;
use hostwright_lang::{self as lang, Error, Map, Pos, Result, Value};
use hostwright_screen::Tone;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::{Bridge, wire};

const MESSAGE_LIMIT: u64 = 256 << 20;
/// After this long, the other hosts get a thread in place of the one that waits. Sooner would fork a worker for each.
const SHORT_WAIT: Duration = Duration::from_millis(500);

/// A fork of the helper. Dropping it kills it, with whatever it has started.
pub(crate) struct Worker {
    stream: BufReader<UnixStream>,
    process: Process,
    /// Whose filters, tests and lookups it runs, in a fork of its own.
    pub(crate) job: Option<u64>,
}

#[derive(Clone)]
struct Process {
    id: Pid,
    /// Its number may be another's by now.
    has_ended: Arc<AtomicBool>,
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.has_ended.swap(true, Ordering::SeqCst) {
            let _ = killpg(self.id, Signal::SIGKILL);
        }
    }
}

impl Worker {
    pub(crate) fn greet(stream: UnixStream) -> io::Result<Self> {
        let (mut stream, mut line) = (BufReader::new(stream), String::new());
        stream.read_line(&mut line)?;
        let id = wire::read(&line, None).ok().and_then(|greeting| greeting.get("process")?.as_int()?.try_into().ok());
        let id = id.filter(|id| *id > 1).ok_or_else(|| io::Error::other("the helper has ended"))?;
        Ok(Self { stream, process: Process { id: Pid::from_raw(id), has_ended: Arc::default() }, job: None })
    }

    /// Another worker's plugin may have killed it meanwhile.
    pub(crate) fn is_waiting(&self) -> bool {
        let peeked = rustix::net::recv(self.stream.get_ref(), &mut [0], rustix::net::RecvFlags::DONTWAIT);
        let is_waiting = peeked.err() == Some(rustix::io::Errno::AGAIN);
        self.process.has_ended.store(!is_waiting, Ordering::SeqCst);
        is_waiting
    }

    /// Has it drop its fork, with all that plugins have left there. False if it is of no more use.
    pub(crate) fn end_job(&mut self) -> bool {
        if self.job.is_none() {
            return true;
        }
        let deadline = Some(Instant::now() + SHORT_WAIT);
        self.stream.get_ref().write_all(b"{\"verb\": \"end_job\"}\n").is_ok()
            && matches!(self.read_line(deadline), Ok(Some(line)) if !line.is_empty())
    }

    /// `None` if the deadline passes, and empty once the worker has ended.
    fn read_line(&mut self, deadline: Option<Instant>) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let soon = Instant::now() + SHORT_WAIT;
        let mut is_whole = self.read_until(Some(deadline.map_or(soon, |deadline| deadline.min(soon))), &mut line)?;
        if !is_whole {
            is_whole = without_holding_up_others(|| self.read_until(deadline, &mut line))?;
        }
        Ok(is_whole.then_some(line))
    }

    fn read_until(&mut self, deadline: Option<Instant>, line: &mut Vec<u8>) -> io::Result<bool> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left == Some(Duration::ZERO) {
            return Ok(false);
        }
        self.stream.get_ref().set_read_timeout(left)?;
        match (&mut self.stream).take(MESSAGE_LIMIT).read_until(b'\n', line) {
            Ok(_) if line.len() as u64 >= MESSAGE_LIMIT => Err(io::Error::other("its answer is over 256 MiB")),
            Ok(_) => Ok(true),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(true),
            Err(error) => Err(error),
        }
    }
}

fn without_holding_up_others<T>(wait: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
        _ => wait(),
    }
}

pub enum Turn {
    /// It has its `kind`, and waits for [`Conversation::reply`].
    Question(Value),
    Answer(Value),
    /// The plugin has raised an exception. The worker is sound.
    Failure(Failure),
}

pub struct Failure {
    pub error: Error,
    /// It is the failure of a connection, which the plugin passed on.
    pub is_unreachable: bool,
}

pub struct Conversation {
    bridge: Arc<Bridge>,
    pub(crate) worker: Worker,
    /// The plugin whose code is running, as far as that is known.
    pub(crate) file: Option<String>,
    /// See [`wire::read`].
    pub(crate) author: Option<Pos>,
    /// How long it may take, and when that is over.
    patience: Option<(Duration, Instant)>,
    /// What vaults have been opened for it.
    pub decrypted: Vec<Value>,
}

impl Conversation {
    pub(crate) fn begin(bridge: Arc<Bridge>, worker: Worker, request: Map, patience: Option<Duration>) -> Result<Self> {
        let file = request.get("file").map(Value::to_string);
        let patience = patience.and_then(|patience| Some((patience, Instant::now().checked_add(patience)?)));
        let mut conversation = Self { bridge, worker, file, author: None, patience, decrypted: Vec::new() };
        conversation.send(request)?;
        Ok(conversation)
    }

    /// Dropping this kills the worker, which ends a wait for [`Self::next_turn`] on another thread.
    pub fn guard(&self) -> impl Send + use<> {
        self.worker.process.clone()
    }

    pub fn reply(&mut self, reply: Result<Value, Failure>) -> Result<()> {
        self.send(match reply {
            Ok(value) => [("value", value)].into_iter().collect(),
            Err(Failure { error, is_unreachable }) => {
                [("failure", Value::from(error.message())), ("is_unreachable", is_unreachable.into())]
                    .into_iter()
                    .collect()
            }
        })
    }

    fn send(&mut self, message: Map) -> Result<()> {
        let line = wire::write(&message.into())?;
        self.worker.stream.get_ref().write_all(line.as_bytes()).map_err(|_| self.death())
    }

    /// Waits. An error means that the worker is of no more use.
    pub fn next_turn(&mut self) -> Result<Turn> {
        loop {
            let message = self.receive()?;
            let field = |name| message.get(name).cloned().unwrap_or_default();
            match field("kind").as_str().unwrap_or_default() {
                "answer" => return Ok(Turn::Answer(field("value"))),
                "failure" => return Ok(Turn::Failure(self.failure(&message))),
                "running" => self.file = Some(field("file").to_string()),
                "warning" => self.bridge.screen.warn(&Error::new(field("text").to_string())),
                "notice" => self.bridge.screen.complain(Tone::Plain, &field("text").to_string()),
                "secrets" => self.bridge.secrets.mask.add_value(&field("texts"), Secrecy::Password),
                "decrypt" => {
                    let opened = self.decrypt(&field("vault"));
                    self.reply(opened.map_err(Failure::from))?;
                }
                _ => return Ok(Turn::Question(message)),
            }
        }
    }

    fn decrypt(&mut self, vault: &Value) -> Result<Value> {
        let Value::Bytes(vault) = vault else { return Err(Error::new("a vault must be bytes")) };
        let plaintext = Value::Bytes(self.bridge.secrets.decrypt(vault)?.into());
        self.decrypted.push(plaintext.clone());
        Ok(plaintext)
    }

    fn receive(&mut self) -> Result<Value> {
        let line = self.worker.read_line(self.patience.map(|(_, deadline)| deadline));
        let Some(line) = line.map_err(|error| self.about_plugin(error))? else {
            let seconds = self.patience.map(|(patience, _)| patience.as_secs()).unwrap_or_default();
            return Err(self.about_plugin(format!("it gave no answer in {seconds} s, and was stopped")).hint(
                "if it only needs longer, raise the task's `timeout`, or set HOSTWRIGHT_PLUGIN_TIMEOUT=SECONDS",
            ));
        };
        if !line.ends_with(b"\n") {
            return Err(self.death());
        }
        wire::read(&String::from_utf8_lossy(&line), self.author.as_ref())
            .map_err(|error| self.about_plugin(format!("its answer cannot be read: {error}")))
    }

    fn death(&self) -> Error {
        self.worker.process.has_ended.store(true, Ordering::SeqCst);
        self.about_plugin("its process ended without an answer").hint(
            "a plugin must raise an error, and not exit; to see a crash, run the task with `ansible-playbook -vvv`",
        )
    }

    fn about_plugin(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("{}: {cause}", self.file.as_deref().unwrap_or("Ansible")))
    }

    fn failure(&self, message: &Value) -> Failure {
        let text = |name| message.get(name).and_then(Value::as_str);
        let flag = |name| message.get(name).is_some_and(Value::is_truthy);
        let place = text("place").or(self.file.as_deref()).map(|place| format!("{place}: ")).unwrap_or_default();
        let kind = if flag("is_undefined") { lang::ErrorKind::Undefined } else { lang::ErrorKind::Other };
        let error = Error::of_kind(kind, format!("{place}{}", text("message").unwrap_or_default()));
        let error = match text("missing_library").zip(self.bridge.installation()) {
            Some((library, found)) => error
                .hint(format!("install it on the controller: `{} -m pip install {library}`", found.python.display())),
            None if flag("is_bug") => error.hint("mend the plugin; `ansible-playbook -vvv` shows its whole traceback"),
            None => error,
        };
        Failure { error, is_unreachable: flag("is_unreachable") }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, is_unreachable: false }
    }
}
