//! Starts an agent behind three pipes: past login banners, password prompts and a first upload.
//!
//! The far side announces each step with a line that holds [`MARK`]. All other output before `ready` is noise.

mod script;

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

pub use script::{Script, shell_command};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::Child;
use tokio::time::timeout;

pub(crate) const MARK: &str = "@hostwright:";
/// How much a login may print before the agent starts.
const NOISE_LIMIT: u64 = 1 << 20;
const TAIL_BYTES: usize = 2000;
/// How long stderr may lag behind the end of stdout.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub type Input = Box<dyn AsyncWrite + Send + Unpin>;
pub type Output = Box<dyn AsyncRead + Send + Unpin>;

/// The standard streams of a process, here or on another machine.
pub struct Pipes {
    pub stdin: Input,
    pub stdout: Output,
    pub stderr: Output,
}

impl Pipes {
    /// Takes the streams of a child that was spawned with all three piped.
    pub fn of(child: &mut Child) -> io::Result<Self> {
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => {
                Ok(Self { stdin: Box::new(stdin), stdout: Box::new(stdout), stderr: Box::new(stderr) })
            }
            _ => Err(io::ErrorKind::NotConnected.into()),
        }
    }
}

/// The file to upload if the far side lacks it.
pub struct Program {
    pub path: PathBuf,
    /// Tells this build from others; part of the stored file's name.
    pub key: String,
    /// The key is the start of the SHA-256 of so many of its first bytes.
    pub keyed_bytes: u64,
    pub size: u64,
}

/// What to tell sudo or su, and the shell that it starts.
pub struct Escalation<'a> {
    pub asker: &'a mut Child,
    /// Whether an unfinished line of stderr asks for the password.
    pub is_prompt: fn(&str) -> bool,
    pub password: Option<&'a str>,
    /// Sent when the shell asks for it.
    pub script: &'a str,
}

impl Escalation<'_> {
    /// Ends the asker at its prompt. It would take the end of its input for a wrong password, towards a lock-out.
    fn give_up(&mut self, cause: Error) -> Error {
        let _ = self.asker.start_kill();
        cause
    }
}

/// A running agent or worker.
pub struct Started {
    pub input: Input,
    pub output: Output,
    pub stderr: Tail,
    /// It is the host's packaged agent, of whatever version, because ours may not run there.
    pub is_substitute: bool,
    pub was_uploaded: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a password is required: pass -K or set ansible_become_password")]
    PasswordMissing,
    #[error("the password was not accepted")]
    PasswordWrong,
    #[error("the host is {system} on {machine}, and the agent is built for Linux on {built_for}")]
    WrongArchitecture { system: String, machine: String, built_for: &'static str },
    #[error(
        "no folder can hold the agent; set ansible_remote_tmp to one that has room and allows programs, or install the \
         package hostwright-agent of the controller's version on the host{0}"
    )]
    Nowhere(String),
    #[error("the stored copy of the agent did not start{0}")]
    BadCopy(String),
    #[error("the agent did not start{0}")]
    Ended(String),
    #[error("the agent did not start within {0} s{1}")]
    Silent(u64, String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The end of what a process has said, for error messages.
#[derive(Clone, Default)]
pub struct Tail(Arc<Mutex<Vec<u8>>>);

impl Tail {
    fn push(&self, bytes: &[u8]) {
        let mut tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        tail.extend_from_slice(bytes);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }

    fn forget(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Whether the text ends in an unfinished line that is a prompt. If so it is forgotten, so as to count once.
    fn take_prompt(&self, is_prompt: fn(&str) -> bool) -> bool {
        let mut tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let line = tail.rsplit(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
        let asked = is_prompt(&String::from_utf8_lossy(line));
        if asked {
            tail.clear();
        }
        asked
    }

    /// The text after a colon, or nothing.
    pub fn suffix(&self) -> String {
        let tail = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let text = String::from_utf8_lossy(&tail);
        if text.trim().is_empty() { String::new() } else { format!(": {}", text.trim()) }
    }

    async fn follow(self, mut stream: Output) {
        let mut buffer = [0; 1024];
        while let Ok(count @ 1..) = stream.read(&mut buffer).await {
            self.push(&buffer[..count]);
        }
    }
}

/// Talks to a [`Script`], or to the program itself, until it is ready. `limit` bounds each wait, not the whole.
pub async fn start(
    pipes: Pipes,
    program: Option<&Program>,
    mut escalation: Option<Escalation<'_>>,
    limit: Duration,
) -> Result<Started, Error> {
    let Pipes { mut stdin, stdout, mut stderr } = pipes;
    let mut stdout = BufReader::new(stdout).take(NOISE_LIMIT);
    let (said, printed) = (Tail::default(), Tail::default());
    let (mut line, mut buffer) = (Vec::new(), [0; 1024]);
    let (mut stderr_open, mut answered, mut cached, mut nowhere) = (true, false, false, false);
    let (mut is_substitute, mut was_uploaded) = (false, false);
    let mut deadline = tokio::time::Instant::now() + limit;
    loop {
        tokio::select! {
            biased;
            () = tokio::time::sleep_until(deadline) => return Err(Error::Silent(limit.as_secs(), said.suffix())),
            count = stdout.read_until(b'\n', &mut line) => {
                if count? == 0 {
                    break;
                }
                let text = String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned();
                match text.trim_end().rsplit_once(MARK).map(|(_, step)| step.split(' ').collect::<Vec<_>>()).as_deref() {
                    Some(["ready"]) => {
                        said.forget();
                        tokio::spawn(said.clone().follow(stderr));
                        let output = Box::new(stdout.into_inner());
                        return Ok(Started { input: stdin, output, stderr: said, is_substitute, was_uploaded });
                    }
                    // The questions are over, so nothing that looks like a prompt gets the password any more.
                    Some(["script"]) => {
                        let Some(Escalation { script, .. }) = escalation.take() else { break };
                        say(script, &mut stdin).await?;
                    }
                    Some(["cached"]) => cached = true,
                    Some(["packaged"]) => is_substitute = true,
                    Some(["nowhere"]) => nowhere = true,
                    Some(["send", system, machine]) => {
                        let Some(program) = program else { break };
                        match upload(program, system, machine, &mut stdin, limit).await {
                            // What the far side said is a better cause than our broken pipe.
                            Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => break,
                            other => other?,
                        }
                        was_uploaded = true;
                        deadline = tokio::time::Instant::now() + limit;
                    }
                    _ => printed.push(text.as_bytes()),
                }
            }
            count = stderr.read(&mut buffer), if stderr_open => {
                let count = count.unwrap_or(0);
                stderr_open = count > 0;
                said.push(&buffer[..count]);
                if let Some(escalation) = escalation.as_mut().filter(|it| said.take_prompt(it.is_prompt)) {
                    let Some(password) = escalation.password else {
                        return Err(escalation.give_up(Error::PasswordMissing));
                    };
                    if std::mem::replace(&mut answered, true) {
                        return Err(escalation.give_up(Error::PasswordWrong));
                    }
                    say(password, &mut stdin).await?;
                }
            }
        }
    }
    let _ = timeout(LAST_WORDS, said.clone().follow(stderr)).await;
    // nologin and expired accounts explain themselves on stdout.
    let cause = Some(said.suffix()).filter(|cause| !cause.is_empty()).unwrap_or_else(|| printed.suffix());
    Err(if nowhere {
        Error::Nowhere(cause)
    } else if cached {
        Error::BadCopy(cause)
    } else {
        Error::Ended(cause)
    })
}

async fn say(line: &str, to: &mut Input) -> io::Result<()> {
    to.write_all(format!("{line}\n").as_bytes()).await?;
    to.flush().await
}

async fn upload(program: &Program, system: &str, machine: &str, to: &mut Input, limit: Duration) -> Result<(), Error> {
    let mut file = std::fs::File::open(&program.path)?;
    let mut buffer = vec![0; 64 * 1024];
    let mut count = file.read(&mut buffer)?;
    let built_for = architecture(&buffer[..count]);
    if system != "Linux" || machine != built_for {
        return Err(Error::WrongArchitecture { system: system.to_owned(), machine: machine.to_owned(), built_for });
    }
    while count > 0 {
        let written = timeout(limit, to.write_all(&buffer[..count])).await;
        written.map_err(|_| Error::Silent(limit.as_secs(), ": the upload stalled".to_owned()))??;
        count = file.read(&mut buffer)?;
    }
    Ok(to.flush().await?)
}

/// What `uname -m` says on a machine that runs the ELF file with this header.
pub fn architecture(header: &[u8]) -> &'static str {
    match header.strip_prefix(b"\x7fELF").and_then(|rest| rest.get(14..16)) {
        Some([62, 0]) => "x86_64",
        Some([183, 0]) => "aarch64",
        Some([21, 0]) => "ppc64le",
        Some([0, 22]) => "s390x",
        Some([243, 0]) => "riscv64",
        _ => "an unknown machine",
    }
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;

    use super::*;

    async fn launch(script: &str, program: Option<&Program>, password: Option<&str>) -> Result<String, String> {
        let mut child = tokio::process::Command::new("/bin/sh")
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let pipes = Pipes::of(&mut child).unwrap();
        let escalation = Some(Escalation { asker: &mut child, is_prompt: |line| line == "pw:", password, script: "" });
        let started = start(pipes, program, escalation, Duration::from_secs(60)).await;
        let mut rest = String::new();
        started.map_err(|error| error.to_string())?.output.read_to_string(&mut rest).await.unwrap();
        Ok(rest)
    }

    #[tokio::test]
    async fn gets_past_noise_and_prompts_or_names_the_cause() {
        let ask = "while printf pw: >&2; read p; do [ $p = good ] && echo @hostwright:ready && echo in && exit; done";
        for (script, password, expected) in [
            ("echo Welcome; printf 'no newline'; printf '@hostwright:ready\\nfirst'", None, Ok("first")),
            (ask, Some("good"), Ok("in\n")),
            (ask, Some("bad"), Err("the password was not accepted")),
            (ask, None, Err("a password is required: pass -K or set ansible_become_password")),
            ("echo Account disabled", None, Err("the agent did not start: Account disabled")),
            ("echo banner; echo cause >&2", None, Err("the agent did not start: cause")),
        ] {
            let expected = expected.map(str::to_owned).map_err(str::to_owned);
            assert_eq!(launch(script, None, password).await, expected, "{script}");
        }
    }

    #[tokio::test]
    async fn refuses_to_upload_to_another_architecture() {
        let program = Program { path: "/bin/sh".into(), key: "k".into(), keyed_bytes: 1, size: 1 };
        let error = launch("echo @hostwright:send Linux vax; cat", Some(&program), None).await.unwrap_err();
        assert!(error.starts_with("the host is Linux on vax, and the agent is built for Linux on "), "{error}");
    }
}
