//! The `diff` of a registered result, in the shapes that Ansible's modules give it.

use std::path::Path;

use hostwright_host::Context;
use hostwright_host::files::change::Change;
use hostwright_host::files::diff::{self, Row};
use hostwright_ostext::from_os;
use hostwright_proto as proto;
use serde_json::{Value, json};

use crate::value::to_value;

/// How much of a diff a task returns.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    /// Nothing reads the result.
    Nothing,
    /// The task does not ask for a diff, so it gets no file's content.
    Outline,
    Whole,
}

impl Extent {
    pub(crate) fn of(context: &Context) -> Self {
        match (context.link.is_unread(), context.diff) {
            (true, _) => Self::Nothing,
            (false, false) => Self::Outline,
            (false, true) => Self::Whole,
        }
    }
}

/// The result has no `diff`, whatever the task shows.
pub(crate) fn none() -> Option<proto::Value> {
    Some(proto::Value::default())
}

/// `before` and `after` as mappings of what changes at a path.
pub(crate) fn properties(path: &Path, rows: Vec<Row>) -> Option<proto::Value> {
    let [before, after] = diff::sides(&diff::with_path(path, rows));
    Some(to_value(json!({"before": before, "after": after})))
}

/// A file's text. One that `--diff` would not show is not returned either, since its old secrets are not masked.
pub(crate) fn content(header: &str, [before, after]: [&[u8]; 2], extent: Extent) -> Value {
    let mut entry = json!({"before_header": header, "after_header": header, "before": "", "after": ""});
    if extent == Extent::Whole {
        match (diff::text(before, "destination"), diff::text(after, "source")) {
            (Ok(before), Ok(after)) => (entry["before"], entry["after"]) = (before.into(), after.into()),
            (Err(why), _) | (_, Err(why)) => entry["prepared"] = why.into(),
        }
    }
    entry
}

/// A file's owner, permissions and the like. It has no sides if they stay.
pub(crate) fn attributes(path: &Path, adjustment: Option<&Change>) -> Value {
    let header = format!("{} (file attributes)", from_os(path));
    let mut entry = json!({"before_header": header, "after_header": header});
    if let Some(adjustment) = adjustment {
        let [before, after] = diff::sides(&adjustment.attribute_rows());
        (entry["before"], entry["after"]) = (before, after);
    }
    entry
}
