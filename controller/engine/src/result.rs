//! What came of one task on one host.

use std::any::Any;
use std::sync::Arc;

use hostwright_inventory::Name;
use hostwright_lang::{AnsibleVersion, Error, ErrorKind, Map, Value};
use hostwright_playbook::Inclusion;
use hostwright_playbook::vars::{Dependence, Unforeseen, Update};
use hostwright_proto::{self as proto, Diff, meta};
use hostwright_transport::Unreachable;

use crate::preview::Sent;

/// What a hook keeps of a step. Only that hook can read it.
pub type Note = Box<dyn Any + Send + Sync>;

pub type Performed = Result<TaskResult, Stop>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Ok,
    /// A condition kept it from starting.
    Skipped,
    /// It started, and found that it could not be previewed or was not wanted.
    Declined,
    Failed,
    Unreachable,
}

/// A change that a result asks of the run's shared state. Only the strategy applies them, in the order of the hosts.
#[derive(Clone)]
pub enum Directive {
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
    /// From a hook: the host has a say in whether these tasks run. It counts whatever the task's status.
    Guard(Reach, Arc<Dependence>),
}

/// The tasks that a guard covers.
#[derive(Clone, Copy)]
pub enum Reach {
    /// Those that the current task includes.
    Included,
    /// The rest of the nearest block that has a `rescue`.
    Block,
    Role,
    Play,
}

#[derive(Default)]
pub struct TaskResult {
    pub status: Status,
    pub changed: bool,
    /// It has failed for want of something that an earlier task might make.
    pub lacks_prerequisite: bool,
    /// What it changed on a host. A task that ran on the controller alone has none.
    pub effects: Vec<proto::Effect>,
    /// The return values, without the flags above.
    pub values: Map,
    pub diffs: Vec<Diff>,
    /// What `register` stores as `diff`, where that is not made from `diffs`. Null means none. It is never printed.
    pub returned_diff: Option<Value>,
    pub warnings: Vec<String>,
    /// The cause of a failure that lies in the playbook's text.
    pub error: Option<Error>,
    /// Its values are printed even without `-v`.
    pub always_shown: bool,
    pub directives: Vec<Directive>,
    pub notify: Vec<Value>,
    /// For the run's hook.
    pub notes: Vec<Note>,
    /// What a bridged module ran under.
    pub interpreter: Option<String>,
    /// The variables of a `register` that is a mapping.
    pub projected: Map,
    pub delegate: Option<Name>,
    pub no_log: bool,
    /// It has effects, and `diff: false` keeps their values out of reports.
    pub hides_values: bool,
    /// `ignore_errors` or `ignore_unreachable` covers it.
    pub ignored: bool,
    /// It is a failure that ends the play for its host, with no `rescue` and no `always`.
    pub halts: bool,
    /// It has effects, and made them in a preview, since it has `check_mode: false`.
    pub ran_in_preview: bool,
    /// What the host says that the task lacks, and what its preview rests on.
    pub outlook: Box<proto::Outlook>,
    /// Only a preview has these three.
    pub sent: Option<Sent>,
    /// Why `register` may store something else in the real run.
    pub unforeseen: Option<Unforeseen>,
    /// In a preview: what it has read that will differ in the run, such as "the time".
    pub varies_with: Option<&'static str>,
    /// The task's title, if the real run may fail or change where the preview has not, or the other way round.
    pub doubted_by: Option<Arc<str>>,
}

/// Why an action did not get as far as a result.
pub enum Stop {
    Failed(Error),
    Unreachable(Unreachable),
}

impl Stop {
    pub fn cause(&self) -> String {
        match self {
            Self::Failed(error) => error.message().into(),
            Self::Unreachable(cause) => cause.to_string(),
        }
    }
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
    pub fn of<V: Into<Value>>(values: impl IntoIterator<Item = (&'static str, V)>) -> Self {
        Self { values: values.into_iter().collect(), ..Self::default() }
    }

    pub fn failure(msg: impl Into<Value>) -> Self {
        Self { status: Status::Failed, ..Self::of([("msg", msg)]) }
    }

    /// What an agent has answered.
    pub fn from_outcome(outcome: proto::Outcome) -> Result<Self, Error> {
        let proto::Outcome {
            changed,
            failed,
            skipped,
            msg,
            warnings,
            diffs,
            returned_diff,
            effects,
            detail,
            outlook,
            lacks_prerequisite,
            ..
        } = outcome;
        let mut values = detail.map(hostwright_catalog::detail_to_values).transpose()?.unwrap_or_default();
        values.extend(msg.map(|msg| ("msg", msg)));
        crate::lines::add(&mut values);
        let facts = match values.get("ansible_facts") {
            Some(Value::Map(facts)) => Some(Directive::Learn(None, Update::Facts(Arc::clone(facts)))),
            _ => None,
        };
        let status = match (failed, skipped) {
            (true, _) => Status::Failed,
            (false, true) => Status::Declined,
            (false, false) => Status::Ok,
        };
        Ok(Self {
            status,
            changed,
            lacks_prerequisite,
            effects,
            values,
            diffs,
            returned_diff: returned_diff.map(hostwright_catalog::open_value),
            warnings,
            outlook: outlook.unwrap_or_default(),
            directives: facts.into_iter().collect(),
            ..Self::default()
        })
    }

    pub fn with_directive(mut self, directive: Directive) -> Self {
        self.directives.push(directive);
        self
    }

    pub fn is_skipped(&self) -> bool {
        matches!(self.status, Status::Skipped | Status::Declined)
    }

    /// Whether it is an include or a `meta`, which only say what comes next.
    pub fn is_steering(&self) -> bool {
        self.directives.iter().any(|directive| matches!(directive, Directive::Include(_) | Directive::Meta(_)))
    }

    /// As `register` stores it.
    pub(crate) fn to_registered(&self, version: AnsibleVersion) -> Map {
        let mut values = self.to_map();
        if !values.contains_key("diff") {
            values.extend(self.registered_diff().map(|diff| ("diff", diff)));
        }
        if version >= AnsibleVersion::V2_22 {
            if !values.contains_key("failed") {
                values.insert("failed", false);
            }
            for name in ["msg", "rc"] {
                if values.get(name).is_some_and(Value::is_null) {
                    values.remove(name);
                }
            }
        }
        values
    }

    /// Most of Ansible's modules give one mapping.
    fn registered_diff(&self) -> Option<Value> {
        match (&self.returned_diff, &self.diffs[..]) {
            (Some(Value::Null), _) | (None, []) => None,
            (Some(own), _) => Some(own.clone()),
            (None, [one]) => Some(diff_to_value(one)),
            (None, several) => Some(Value::list(several.iter().map(diff_to_value))),
        }
    }

    /// Its values and flags.
    pub fn to_map(&self) -> Map {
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
    pub fn kind_of_failure(&self) -> String {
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

/// As a playbook reads it.
pub fn diff_to_value(Diff { before_header, after_header, before, after, prepared }: &Diff) -> Value {
    if let Some(text) = prepared {
        return Value::map([("prepared", text.as_str())]);
    }
    let headers = [("before_header", before_header), ("after_header", after_header)];
    let entries =
        headers.into_iter().filter(|(_, header)| !header.is_empty()).chain([("before", before), ("after", after)]);
    Value::map(entries.map(|(name, text)| (name, text.as_str())))
}
