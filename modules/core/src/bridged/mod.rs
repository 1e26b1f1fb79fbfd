//! Runs a module that hostwright does not have. The controller has built its payload, and reads its report.
//!
//! `payloads` keeps what has been sent. A Python module runs in a fork of a warm `interpreter`, which is
//! `fork_server.py`. Any other is a `standalone` program.

mod interpreter;
mod payloads;
mod standalone;

use std::fs::File;
use std::sync::Arc;

use hostwright_host::door::Door;
use hostwright_host::failure::{Result, refuse};
use hostwright_host::program::{self, Output};
use hostwright_host::{Context, Environment, words};
use hostwright_proto::bridged::Style;
use hostwright_proto::{Bridged, BridgedResult};
use serde::Deserialize;

use crate::driver::healing::Healing;
use crate::driver::kinds::{ActModule, Ending, Forecast};
use crate::driver::report::Report;

pub struct Ready {
    payload: Arc<File>,
    /// The program and its options. Empty for a binary.
    interpreter: Vec<String>,
}

/// What the agent needs of a report.
#[derive(Default, Deserialize)]
struct Verdict {
    #[serde(default)]
    changed: serde_json::Value,
    #[serde(default)]
    failed: serde_json::Value,
}

impl ActModule for Bridged {
    type Prepared = Ready;
    type Returns = BridgedResult;

    fn prepare(&self, context: &Context, report: &mut Report<BridgedResult>) -> Result<Option<Ready>> {
        let Some(blob) = &self.payload else { refuse!("the task has no module") };
        let payload = payloads::get(blob, context)?;
        if self.arguments.is_none() {
            return Ok(None);
        }
        let interpreter = choose(&self.interpreters, context)?;
        report.returns.interpreter = words::join(&interpreter);
        Ok(Some(Ready { payload, interpreter }))
    }

    /// The arguments tell the module that it is in check mode.
    fn forecast(&self, ready: &Ready, context: &Context, report: &mut Report<BridgedResult>) -> Result<Forecast> {
        let verdict = execute(self, ready, context, &mut report.returns)?.unwrap_or_default();
        Ok(if is_true(&verdict.changed) { Forecast::Change } else { Forecast::NoChange })
    }

    fn run(&self, ready: &Ready, door: &Door, report: &mut Report<BridgedResult>) -> Result<Ending> {
        Ok(match execute(self, ready, door, &mut report.returns)? {
            Some(verdict) if is_true(&verdict.changed) => Ending::Changed,
            Some(verdict) if !is_true(&verdict.failed) && report.returns.rc == Some(0) => Ending::Unchanged,
            // Nobody knows how far it got.
            _ => Ending::Unreported,
        })
    }

    fn healing(&self) -> Healing {
        Healing::Uncovered("it runs through Ansible")
    }
}

fn execute(task: &Bridged, ready: &Ready, context: &Context, result: &mut BridgedResult) -> Result<Option<Verdict>> {
    let Output { rc, stdout, stderr } = match task.style() {
        Style::Archive => interpreter::run(task, ready, context)?,
        Style::Program | Style::Spliced => standalone::run(task, ready, context)?,
    };
    (result.report, result.stdout) = split_report(&stdout);
    (result.rc, result.stderr) = (Some(rc), stderr);
    Ok(result.report.as_ref().and_then(|report| serde_json::from_str(report).ok()))
}

/// The first of the command lines whose program is there.
fn choose(candidates: &[String], context: &Context) -> Result<Vec<String>> {
    // A task's own PATH has no say in the discovery of an interpreter.
    let plain = Environment::new();
    let searcher = if candidates.len() > 1 { Context { environment: &plain, ..*context } } else { *context };
    for candidate in candidates {
        // It is a command line, or a path that may have spaces.
        let is_path = candidate.starts_with('/') && hostwright_ostext::to_path(candidate).is_file();
        let mut words = if is_path { vec![candidate.clone()] } else { words::split(candidate)? };
        if let Some(path) = words.first().and_then(|name| program::find(name, &searcher)) {
            words[0] = hostwright_ostext::from_os(path);
            return Ok(words);
        }
    }
    match candidates {
        [] => Ok(Vec::new()),
        [only] => refuse!("the interpreter {only} was not found on this host"),
        all => refuse!("no Python was found on this host (it has none of {})", all.join(", ")),
    }
}

/// The lines from the first that opens an object to the last that closes one, and those round them.
fn split_report(stdout: &str) -> (Option<String>, String) {
    let lines: Vec<&str> = stdout.split_inclusive('\n').collect();
    let first = lines.iter().position(|line| line.trim_start().starts_with('{'));
    let last = lines.iter().rposition(|line| line.trim_end().ends_with('}'));
    match first.zip(last).filter(|(first, last)| first <= last) {
        Some((first, last)) => {
            (Some(lines[first..=last].concat()), lines[..first].concat() + &lines[last + 1..].concat())
        }
        None => (None, stdout.to_owned()),
    }
}

/// As Python has it.
fn is_true(value: &serde_json::Value) -> bool {
    use serde_json::Value;
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::split_report;

    #[test]
    fn a_report_is_found_between_other_lines() {
        for (stdout, report, rest) in [
            ("{\"a\": 1}", Some("{\"a\": 1}"), ""),
            ("motd\r\n {\n\"a\": {}\n}\r\nbye\n", Some(" {\n\"a\": {}\n}\r\n"), "motd\r\nbye\n"),
            ("}\n{\n", None, "}\n{\n"),
            ("", None, ""),
        ] {
            assert_eq!(split_report(stdout), (report.map(Into::into), rest.into()));
        }
    }
}
