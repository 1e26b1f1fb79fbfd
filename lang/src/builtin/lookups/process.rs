//! The lookups that ask the controller's environment, or run a command.

use std::io::{self, Read};
use std::process::{Command, Output, Stdio};

use crate::plugin::{Call, Plugin, each, lenient, strict};
use crate::python::{limit_text, string};
use crate::{Error, MAX_TEXT, Result, Value};

pub(super) const LOOKUPS: &[Plugin] = &[
    lenient("env", "default", |c| {
        each(c, |term| match std::env::var_os(term.split_whitespace().next().unwrap_or_default()) {
            Some(value) => Ok(vec![hostwright_ostext::from_os(value).into()]),
            None => Ok(vec![c.given("default").cloned().unwrap_or("".into()).defined()?]),
        })
    }),
    strict("pipe", "", |c| each(c, |command| Ok(vec![shell(c, command)?.trim_end().into()])))
        .with_effects()
        .made_of_terms(),
    strict("lines", "", |c| each(c, |command| lines(&shell(c, command)?))).with_effects().made_of_terms(),
];

fn lines(text: &str) -> Result<Vec<Value>> {
    Ok(string::lines(text, false)?.into_iter().map(Value::from).collect())
}

/// Runs in the playbook's folder.
fn shell(c: &Call<'_>, command: &str) -> Result<String> {
    let is_varying = |word: &str| ["date", "mktemp", "rand", "urandom", "uuidgen"].contains(&word);
    if command.split(|character: char| !character.is_alphanumeric()).any(is_varying) {
        c.context.scope().note_varying("the time or chance");
    }
    let folder = c.context.variable("playbook_dir");
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command].map(hostwright_ostext::to_os))
        .current_dir(folder.as_str().unwrap_or("."))
        .stdin(Stdio::null());
    let ran = run(shell).map_err(|error| Error::new(format!("cannot run '{command}': {error}")))?;
    limit_text(ran.stdout.len())?;
    if !ran.status.success() {
        let stderr = String::from_utf8_lossy(&ran.stderr);
        return Err(Error::new(format!("'{command}' failed ({}) {}", ran.status, stderr.trim()).trim_end()));
    }
    Ok(hostwright_ostext::from_bytes(&ran.stdout).into_owned())
}

/// A stream is closed once it has passed the limit, which ends whatever writes to it.
fn run(mut command: Command) -> io::Result<Output> {
    fn read(stream: Option<impl Read>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        stream.map(|stream| stream.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes)).transpose()?;
        Ok(bytes)
    }
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stderr = child.stderr.take();
    let stderr = std::thread::Builder::new().spawn(|| read(stderr))?;
    let stdout = read(child.stdout.take())?;
    if stdout.len() > MAX_TEXT {
        child.kill()?;
        return Ok(Output { status: child.wait()?, stdout, stderr: Vec::new() });
    }
    Ok(Output { status: child.wait()?, stdout, stderr: stderr.join().unwrap_or(Ok(Vec::new()))? })
}
