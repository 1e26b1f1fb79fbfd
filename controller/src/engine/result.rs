//! What came of one task on one host.

use std::sync::Arc;

use hostwright_inventory::Name;
use hostwright_lang::{Error, ErrorKind, Map, Value};
use hostwright_proto::{Diff, meta};

use crate::pinning::Note;
use crate::playbook::Inclusion;
use crate::transport::Unreachable;
use crate::vars::{Dependence, Update};

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Status {
    #[default]
    Ok,
    /// A condition kept it from starting.
    Skipped,
    /// It started, and found that it could not be previewed or was not wanted.
    Declined,
    Failed,
    Unreachable,
}

/// A change to the run's shared state. Only the strategy applies them, in the order of the hosts.
#[derive(Clone)]
pub(crate) enum Effect {
    /// For the task's own host, or for the one that `delegate_facts` names.
    Learn(Option<Name>, Update),
    AddHost {
        name: String,
        groups: Vec<String>,
        vars: Arc<Map>,
    },
    JoinGroup {
        group: String,
        parents: Vec<String>,
    },
    SetStats {
        data: Arc<Map>,
        per_host: bool,
        aggregate: bool,
    },
    Include(Inclusion),
    Meta(meta::Action),
    /// In a run that pins: the host has a say in whether these tasks run. It counts whatever the task's status.
    Guard(Reach, Arc<Dependence>),
}

/// The tasks that a guard covers.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    /// Those that the current task includes.
    Included,
    /// The rest of the nearest block that has a `rescue`.
    Block,
    Role,
    Play,
}

#[derive(Clone, Default)]
pub(crate) struct TaskResult {
    pub(crate) status: Status,
    pub(crate) changed: bool,
    /// The task asked for something to be absent.
    pub(crate) removes: bool,
    /// The return values, without the flags above.
    pub(crate) values: Map,
    pub(crate) diffs: Vec<Diff>,
    pub(crate) warnings: Vec<String>,
    /// The cause of a failure that lies in the playbook's text.
    pub(crate) error: Option<Error>,
    /// Its values are printed even without `-v`.
    pub(crate) always_shown: bool,
    pub(crate) effects: Vec<Effect>,
    pub(crate) notify: Vec<Value>,
    /// What `--pin` needs to know of it.
    pub(crate) notes: Vec<Note>,
    pub(crate) delegate: Option<Name>,
    pub(crate) no_log: bool,
    /// `ignore_errors` or `ignore_unreachable` covers it.
    pub(crate) ignored: bool,
}

/// Why an action did not get as far as a result.
pub(crate) enum Stop {
    Failed(Error),
    Unreachable(Unreachable),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Unreachable> for Stop {
    fn from(cause: Unreachable) -> Self {
        Self::Unreachable(cause)
    }
}

impl From<Stop> for TaskResult {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Failed(error) => Self { error: Some(error.clone()), ..Self::failure(error.message()) },
            Stop::Unreachable(cause) => Self { status: Status::Unreachable, ..Self::of([("msg", cause.to_string())]) },
        }
    }
}

impl TaskResult {
    pub(crate) fn of<V: Into<Value>>(values: impl IntoIterator<Item = (&'static str, V)>) -> Self {
        Self { values: values.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn failure(msg: impl Into<Value>) -> Self {
        Self { status: Status::Failed, ..Self::of([("msg", msg)]) }
    }

    pub(crate) fn with_effect(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }

    pub(crate) fn is_skipped(&self) -> bool {
        matches!(self.status, Status::Skipped | Status::Declined)
    }

    /// Whether it is an include or a `meta`, which only say what comes next.
    pub(crate) fn is_steering(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Include(_) | Effect::Meta(_)))
    }

    /// As `register` stores it.
    pub(crate) fn to_registered(&self) -> Map {
        let mut values = self.to_map();
        values.extend((!self.diffs.is_empty()).then(|| ("diff", Value::list(self.diffs.iter().map(diff_to_value)))));
        values
    }

    /// Its values and flags.
    pub(crate) fn to_map(&self) -> Map {
        let mut values = self.values.clone();
        values.insert("changed", self.changed);
        match self.status {
            // A loop or an include that succeeded has no `failed`.
            Status::Ok if self.values.contains_key("results") && self.values.contains_key("skipped") => {}
            Status::Ok if self.values.contains_key("include_args") || self.values.contains_key("failed") => {}
            Status::Ok => values.extend([("failed", false)]),
            Status::Skipped => values.extend([("skipped", true)]),
            Status::Declined => values.extend([("skipped", true), ("failed", false)]),
            Status::Failed => values.extend([("failed", true)]),
            Status::Unreachable => values.extend([("unreachable", true)]),
        }
        if !self.warnings.is_empty() {
            values.insert("warnings", Value::list(self.warnings.iter().map(String::as_str)));
        }
        values
    }

    /// What went wrong, in words that reveal no value.
    pub(crate) fn kind_of_failure(&self) -> String {
        match (self.error.as_ref().map(Error::kind), self.values.get("rc").and_then(Value::as_int)) {
            (Some(ErrorKind::Undefined), _) => "a variable is undefined".to_owned(),
            (Some(ErrorKind::Syntax), _) => "a template has a syntax error".to_owned(),
            (Some(ErrorKind::Vault), _) => "a vault value cannot be decrypted".to_owned(),
            (Some(_), _) => "an argument or a template is wrong".to_owned(),
            _ if self.values.contains_key("timedout") => "the task timed out".to_owned(),
            _ if self.values.get("failed_when_result").is_some_and(Value::is_truthy) => "failed_when holds".to_owned(),
            (None, Some(rc)) if rc != 0 => format!("the command's exit status was {rc}"),
            _ => "the module failed".to_owned(),
        }
    }
}

fn diff_to_value(Diff { before_header, after_header, before, after, prepared }: &Diff) -> Value {
    let sides =
        [("before_header", before_header), ("after_header", after_header), ("before", before), ("after", after)];
    let entries = prepared.as_ref().map_or_else(|| sides.to_vec(), |text| vec![("prepared", text)]);
    Value::map(entries.into_iter().map(|(name, text)| (name, text.as_str())))
}
