//! What a task may never do, as far as its text tells. A mistake that only shows then is a warning.

use hostwright_catalog::short_name;
use hostwright_lang::Value;

use crate::{Keyword, Loop, Task};

pub(super) fn may_be_empty(Loop { lookup, terms, .. }: &Loop) -> bool {
    let is_template = |term: &Value| term.as_text().is_some_and(|text| text.is_template());
    match (lookup.as_deref().map(short_name), terms.as_list()) {
        (None | Some("list"), Some(items)) => items.is_empty(),
        (Some("items"), Some(items)) => items.iter().all(is_template),
        (Some("first_found"), _) => false,
        (Some("fileglob"), _) => true,
        _ => terms.has_template(),
    }
}

/// Only a task that changes something notifies its handlers.
pub(super) fn may_never_change(task: &Task) -> bool {
    if let Some(conditions) = task.context.values(Keyword::ChangedWhen).next() {
        return conditions.one_or_many().iter().any(|condition| condition.as_bool() != Some(true));
    }
    let Some(module) = task.module() else { return false };
    // Such as `systemd` with only `daemon_reload`.
    let subjects = Vec::from_iter(module.spec.subject.split_whitespace());
    let is_subject = |name: &Value| module.arg(&name.to_string()).is_some_and(|arg| subjects.contains(&&*arg.name));
    module.spec.prints || (!subjects.is_empty() && !task.arguments.named.keys().any(is_subject))
}
