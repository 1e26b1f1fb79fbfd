//! `setup`: facts about the host, read from `/proc`, `/sys` and `/etc` by collectors that run side by side.

mod devices;
pub(crate) mod distribution;
mod hardware;
mod local;
mod network;
mod platform;
pub(crate) mod route;
mod security;
mod subset;
mod virtualization;

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use serde_json::{Value, json};

use crate::Context;
use crate::driver::{Query, Report};
use crate::failure::Result;
use crate::host::step::Step;

/// Facts by name, without the `ansible_` prefix.
type Facts = serde_json::Map<String, Value>;

/// What one collector works with.
struct Gathering<'a> {
    task: &'a proto::Setup,
    context: &'a Context<'a>,
    timeout: Duration,
    facts: Facts,
    warnings: Vec<String>,
}

impl Gathering<'_> {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.facts.insert(name.into(), value.into());
    }

    /// What a tool prints, if the host has it and it succeeds in time.
    fn ask(&self, step: &Step) -> Option<String> {
        Some(step.program(self.context).ok()?.timeout(self.timeout).check().ok()?.stdout)
    }

    /// Sets each entry of a JSON object.
    fn set_all(&mut self, facts: Value) {
        if let Value::Object(facts) = facts {
            self.facts.extend(facts);
        }
    }
}

impl Query for proto::Setup {
    type Returns = proto::SetupResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let timeout = Duration::from_secs(self.gather_timeout.unwrap_or(10).clamp(1, 86_400).cast_unsigned());
        let collectors = subset::select(&self.gather_subset, &mut report.warnings)?;
        let gather = |collect: subset::Collect| {
            let mut gathering = Gathering { task: self, context, timeout, facts: Facts::new(), warnings: Vec::new() };
            collect(&mut gathering);
            (gathering.facts, gathering.warnings)
        };
        let gathered = thread::scope(|scope| {
            let threads: Vec<_> = collectors.into_iter().map(|collect| scope.spawn(move || gather(collect))).collect();
            threads.into_iter().map(|thread| thread.join()).collect::<thread::Result<Vec<_>>>()
        });
        let mut all =
            vec![("gather_subset".to_owned(), json!(self.gather_subset)), ("module_setup".into(), json!(true))];
        for (facts, warnings) in gathered.map_err(|_| "a fact collector crashed")? {
            all.extend(facts.into_iter().map(|(name, value)| (format!("ansible_{}", name.replace('-', "_")), value)));
            report.warnings.extend(warnings);
        }
        let patterns: Vec<_> = self.filter.iter().filter(|pattern| !pattern.is_empty()).collect();
        let matches = |name: &str| {
            patterns.iter().any(|pattern| fnmatch(pattern, name) || fnmatch(&format!("ansible_{pattern}"), name))
        };
        all.retain(|(name, _)| patterns.is_empty() || matches(name));
        all.sort_by(|a, b| a.0.cmp(&b.0));
        report.returns.ansible_facts = Some(to_map(all));
        Ok(())
    }
}

pub(crate) fn to_map(entries: impl IntoIterator<Item = (String, Value)>) -> proto::ValueMap {
    let entries = entries.into_iter().map(|(key, value)| proto::ValueEntry { key, value: Some(to_value(value)) });
    proto::ValueMap { entries: entries.collect() }
}

pub(crate) fn to_value(value: Value) -> proto::Value {
    use proto::value::Kind;
    let kind = match value {
        Value::Null => None,
        Value::Bool(boolean) => Some(Kind::Boolean(boolean)),
        Value::Number(number) => number.as_i64().map(Kind::Integer).or(number.as_f64().map(Kind::Float)),
        Value::String(text) => Some(Kind::Text(text)),
        Value::Array(items) => Some(Kind::List(proto::ValueList { items: items.into_iter().map(to_value).collect() })),
        Value::Object(entries) => Some(Kind::Map(to_map(entries))),
    };
    proto::Value { kind }
}

pub(crate) fn from_value(value: &proto::Value) -> Value {
    use proto::value::Kind;
    let entry = |entry: &proto::ValueEntry| (entry.key.clone(), entry.value.as_ref().map_or(Value::Null, from_value));
    match &value.kind {
        None => Value::Null,
        Some(Kind::Boolean(boolean)) => (*boolean).into(),
        Some(Kind::Integer(integer)) => (*integer).into(),
        Some(Kind::Float(float)) => (*float).into(),
        Some(Kind::Text(text)) => text.as_str().into(),
        Some(Kind::List(list)) => list.items.iter().map(from_value).collect(),
        Some(Kind::Map(map)) => Value::Object(map.entries.iter().map(entry).collect()),
    }
}

/// A file's text without the space around it, unless that leaves nothing.
fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).trim().to_owned()).filter(|text| !text.is_empty())
}

/// The value in the last `NAME=value` line of that name, without its quotes.
pub(crate) fn assigned<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let value = text.lines().filter_map(|line| line.trim().strip_prefix(name)?.strip_prefix('=')).next_back()?;
    Some(value.trim_matches(['"', '\'']))
}

/// Starts a call that may never return. The receiver can give up on it, and the thread ends when the call does.
fn detached<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    // If there is no thread to be had, the receiver hears so at once.
    let _ = thread::Builder::new().spawn(move || sender.send(call()).is_ok());
    receiver
}

#[cfg(test)]
mod tests;
