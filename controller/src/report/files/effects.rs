//! Every effect of a run, as one line of JSON for each task or item that has any.

use serde_json::json;

use crate::report::record::Record;

pub(super) fn render(record: &Record) -> String {
    let mut lines = String::new();
    for entry in &record.entries {
        for outcome in entry.outcomes().filter(|outcome| !outcome.effects.is_empty() && !outcome.is_hidden) {
            let line = json!({
                "host": entry.host,
                "task": entry.task,
                "module": entry.module,
                "item": outcome.item,
                "effects": outcome.effects,
            });
            lines += &format!("{line}\n");
        }
    }
    lines
}
