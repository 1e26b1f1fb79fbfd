//! Whether a change creates, updates or deletes, for the plan's counts.

use hostwright_engine::TaskResult;
use hostwright_proto::Diff;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Change {
    Create,
    Update,
    Delete,
}

impl Change {
    pub(super) fn of(result: &TaskResult) -> Option<Self> {
        result.changed.then(|| match result.diffs.first() {
            _ if result.removes => Self::Delete,
            Some(diff) if starts_from_nothing(diff) => Self::Create,
            _ => Self::Update,
        })
    }

    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

/// A file that exists is named in the first header, even when it is empty or cannot be shown.
fn starts_from_nothing(diff: &Diff) -> bool {
    let has_after = !diff.after.is_empty() || !diff.after_header.is_empty();
    match diff.before.trim() {
        "" => diff.before_header.is_empty() && has_after,
        "{}" => diff.before_header.is_empty(),
        _ if !diff.before_header.is_empty() => false,
        before => serde_json::from_str::<serde_json::Value>(before).is_ok_and(|before| before["state"] == "absent"),
    }
}
