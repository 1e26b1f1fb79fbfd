//! `setup`: facts about the host, read from `/proc`, `/sys` and `/etc` by collectors that run side by side.

mod devices;
pub mod distribution;
mod hardware;
mod local;
mod lsb;
mod mounts;
mod network;
mod platform;
mod python;
pub mod route;
mod security;
mod subset;
mod virtualization;
mod volumes;

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{fs, thread};

use hostwright_host::failure::Result;
use hostwright_host::step::Step;
use hostwright_host::text::assigned;
use hostwright_host::{Context, Intent};
use hostwright_proto as proto;
use hostwright_pyregex::fnmatch;
use serde_json::{Value, json};

use crate::driver::healing::Purpose;
use crate::driver::kinds::QueryModule;
use crate::driver::report::Report;
use crate::value::{map_of, to_value};

/// Few collectors wait for anything, and the others take less time than a thread's start.
const THREADS: usize = 3;

/// Facts by name, without the `ansible_` prefix.
type Facts = serde_json::Map<String, Value>;

/// What one collector works with.
struct Gathering<'a> {
    task: &'a proto::Setup,
    context: &'a Context<'a>,
    timeout: Duration,
    facts: Facts,
    /// Those that hold what JSON's own values cannot.
    exact: Vec<(String, proto::Value)>,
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

impl QueryModule for proto::Setup {
    type Returns = proto::SetupResult;

    fn read(&self, context: &Context, report: &mut Report<Self::Returns>) -> Result<()> {
        let timeout = Duration::from_secs(self.gather_timeout.unwrap_or(10).clamp(1, 86_400).cast_unsigned());
        let collectors = subset::select(&self.gather_subset, context, &mut report.warnings)?;
        let gather = |collect: subset::Collect| {
            let mut gathering = Gathering {
                task: self,
                context,
                timeout,
                facts: Facts::new(),
                exact: Vec::new(),
                warnings: Vec::new(),
            };
            collect(&mut gathering);
            let facts = gathering.facts.into_iter().map(|(name, value)| (name, to_value(value)));
            (Vec::from_iter(facts.chain(gathering.exact)), gathering.warnings)
        };
        let gathered = side_by_side(&collectors, |collect| gather(*collect));
        let mut all = vec![
            ("gather_subset".to_owned(), to_value(json!(self.gather_subset))),
            ("module_setup".into(), to_value(json!(true))),
        ];
        for (facts, warnings) in gathered.ok_or("a fact collector crashed")? {
            all.extend(facts.into_iter().map(|(name, value)| (format!("ansible_{}", name.replace('-', "_")), value)));
            report.warnings.extend(warnings);
        }
        let patterns: Vec<_> = self.filter.iter().filter(|pattern| !pattern.is_empty()).collect();
        let matches = |name: &str| {
            patterns.iter().any(|pattern| fnmatch(pattern, name) || fnmatch(&format!("ansible_{pattern}"), name))
        };
        all.retain(|(name, _)| patterns.is_empty() || matches(name));
        all.sort_by(|a, b| a.0.cmp(&b.0));
        report.returns.ansible_facts = Some(map_of(all));
        Ok(())
    }

    fn purpose(&self) -> Purpose<'_> {
        Purpose::Describe
    }
}

/// The results keep the order of the items. `None` if a thread has crashed.
fn side_by_side<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Option<Vec<R>> {
    let (next, results) = (AtomicUsize::new(0), Vec::from_iter(items.iter().map(|_| OnceLock::new())));
    let take_turns = || {
        while let Some((item, result)) = items.iter().zip(&results).nth(next.fetch_add(1, Ordering::Relaxed)) {
            result.get_or_init(|| work(item));
        }
    };
    thread::scope(|scope| {
        let helpers = Vec::from_iter((1..THREADS).map(|_| thread::Builder::new().spawn_scoped(scope, take_turns)));
        take_turns();
        // One that has crashed leaves its result empty.
        helpers.into_iter().flatten().for_each(|helper| drop(helper.join()));
    });
    results.into_iter().map(OnceLock::into_inner).collect()
}

/// All facts, as a play with the default settings would gather them.
pub fn facts_now() -> proto::ValueMap {
    let (gather_subset, fact_path) = (vec!["all".into()], Some("/etc/ansible/facts.d".into()));
    let mut report = Report::default();
    let _ = proto::Setup { gather_subset, fact_path, ..Default::default() }
        .read(&Context::unlinked(Intent::Preview), &mut report);
    report.returns.ansible_facts.unwrap_or_default()
}

/// A file's text without the space around it, unless that leaves nothing.
fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(hostwright_ostext::from_bytes(&fs::read(path).ok()?).trim().to_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests;
