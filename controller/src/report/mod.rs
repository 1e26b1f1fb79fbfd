//! What the user sees. The engine sends [`Event`]s to a [`Reporter`]; all text leaves through the [`Screen`].

mod ad_hoc;
mod console;
mod diff;
mod live;
mod mask;
mod progress;
mod recap;
mod screen;

use std::sync::Arc;

pub(crate) use ad_hoc::AdHoc;
pub(crate) use console::Console;
use hostwright_inventory::Name;
use hostwright_lang::{Value, json};
use hostwright_proto::Output;
pub(crate) use screen::{Screen, Tone};

use crate::engine::{Stats, TaskResult};
use crate::playbook::Task;

/// A task as it is announced.
pub(crate) struct Heading {
    pub(crate) title: String,
    pub(crate) task: Arc<Task>,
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
    Included {
        heading: &'a Heading,
        what: &'a str,
        hosts: &'a [Name],
        item: Option<&'a Value>,
    },
    Pin {
        baseline: &'a str,
        lines: &'a [(Tone, String)],
    },
    Recap {
        stats: &'a Stats,
    },
}

/// Called from many threads at once.
pub(crate) trait Reporter: Send + Sync {
    fn report(&self, event: &Event);
}

/// Sorted, as Ansible prints results; but keys of mixed types cannot be.
fn to_json(value: &Value, indent: Option<usize>) -> String {
    json::dump(value, indent, true).or_else(|_| json::dump(value, indent, false)).unwrap_or_else(|_| value.repr())
}
