//! What the engine tells a reporter.

use std::sync::Arc;

use hostwright_inventory::Name;
use hostwright_lang::Value;
use hostwright_playbook::Task;
use hostwright_proto::Output;
use hostwright_screen::Paragraph;

use crate::history::Undone;
use crate::result::TaskResult;
use crate::stats::{Counters, Stats};

/// A task as it is announced.
pub struct Heading {
    pub title: String,
    pub task: Arc<Task>,
}

impl Heading {
    /// Whether this result of the whole task only sums up its items.
    pub fn is_whole_loop(&self, result: &TaskResult) -> bool {
        self.task.repeat.is_some() && result.values.contains_key("results")
    }
}

pub enum Event<'a> {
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
        /// What `--prune` takes back on each host, in words.
        pruned: &'a [(Name, Vec<String>)],
    },
    /// `--undo-on-failure` has been at work.
    Undo {
        run: &'a str,
        hosts: &'a [Undone],
    },
    Recap {
        stats: &'a Stats,
    },
}

/// Called from many threads at once.
pub trait Reporter: Send + Sync {
    fn report(&self, event: &Event);
}

impl Reporter for Vec<Arc<dyn Reporter>> {
    fn report(&self, event: &Event) {
        self.iter().for_each(|reporter| reporter.report(event));
    }
}
