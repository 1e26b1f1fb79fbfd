//! The lookups that ask the controller's environment, or run a command.

use std::process::{Command, Stdio};

use crate::plugin::{Call, Plugin, each, lenient, strict};
use crate::python::string;
use crate::{Error, Result, Value};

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
    strict("lines", "", |c| each(c, |command| Ok(lines(&shell(c, command)?)))).with_effects().made_of_terms(),
];

fn lines(text: &str) -> Vec<Value> {
    string::lines(text, false).into_iter().map(Value::from).collect()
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
    let output = shell.output().map_err(|error| Error::new(format!("cannot run '{command}': {error}")))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(format!("'{command}' failed ({}) {}", output.status, stderr.trim()).trim_end()));
    }
    Ok(hostwright_ostext::from_bytes(&output.stdout).into_owned())
}
