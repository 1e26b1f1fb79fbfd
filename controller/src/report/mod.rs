//! What the user sees. The engine sends [`Event`]s to a [`Reporter`]; all text leaves through the [`Screen`].
//! For `--report`, a [`Recorder`] keeps the same events, and `files` renders them through the screen's mask.

mod ad_hoc;
mod change;
mod cluster_secrets;
mod console;
mod diff;
mod explain;
mod files;
mod live;
mod masker;
mod progress;
mod recap;
mod record;
mod screen;
mod sections;
mod slowest;

use std::sync::Arc;

pub(crate) use ad_hoc::AdHoc;
pub(crate) use console::Console;
pub(crate) use files::{Format, Masked, code_quality};
use hostwright_inventory::Name;
use hostwright_lang::{Value, json};
use hostwright_proto::Output;
pub(crate) use masker::Masker;
pub(crate) use record::Recorder;
pub(crate) use screen::{Paragraph, Screen, Tone, disarm};
pub(crate) use slowest::Slowest;

use crate::engine::{Counters, Stats, TaskResult};
use crate::playbook::Task;

/// A task as it is announced.
pub(crate) struct Heading {
    pub(crate) title: String,
    pub(crate) task: Arc<Task>,
}

impl Heading {
    /// Whether this result of the whole task only sums up its items.
    fn is_whole_loop(&self, result: &TaskResult) -> bool {
        self.task.repeat.is_some() && result.values.contains_key("results")
    }
}

pub(crate) enum Event<'a> {
    Play {
        title: &'a str,
    },
    NoHostsMatched,
    NoHostsLeft,
    /// All hosts that run this task are about to.
    Task {
        heading: &'a Heading,
    },
    Working {
        heading: &'a Heading,
        host: &'a Name,
    },
    Output {
        heading: &'a Heading,
        host: &'a Name,
        output: &'a Output,
    },
    Retrying {
        heading: &'a Heading,
        host: &'a Name,
        left: u64,
    },
    Notice {
        heading: &'a Heading,
        text: &'a str,
    },
    Item {
        heading: &'a Heading,
        host: &'a Name,
        label: &'a Value,
        result: &'a TaskResult,
    },
    Finished {
        heading: &'a Heading,
        host: &'a Name,
        result: &'a TaskResult,
    },
    /// A host's figures in the recap, now that its last result is among them.
    Counted {
        host: &'a Name,
        counters: &'a Counters,
    },
    Included {
        heading: &'a Heading,
        what: &'a str,
        hosts: &'a [Name],
        item: Option<&'a Value>,
    },
    Pin {
        baseline: &'a str,
        lines: &'a [Paragraph],
    },
    Recap {
        stats: &'a Stats,
    },
}

/// Called from many threads at once.
pub(crate) trait Reporter: Send + Sync {
    fn report(&self, event: &Event);
}

impl Reporter for Vec<Arc<dyn Reporter>> {
    fn report(&self, event: &Event) {
        self.iter().for_each(|reporter| reporter.report(event));
    }
}

/// Sorted, as Ansible prints results; but keys of mixed types cannot be.
fn to_json(value: &Value, indent: Option<usize>) -> String {
    let json = json::dump(value, indent, true).or_else(|_| json::dump(value, indent, false));
    json.map_or_else(|_| value.repr(), |json| json::with_surrogates(&json))
}
