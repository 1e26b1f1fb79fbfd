//! The run as a timeline for Perfetto, in Chrome's trace event format: a track for each host.

use serde_json::json;

use crate::report::record::Record;

pub(super) fn render(record: &Record) -> String {
    let mut hosts = indexmap::IndexSet::new();
    let mut events = Vec::new();
    for entry in &record.entries {
        let (track, is_new) = hosts.insert_full(&entry.host);
        if is_new {
            events.push(
                json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track + 1, "args": {"name": entry.host}}),
            );
        }
        events.push(json!({
            "ph": "X", "name": entry.task, "cat": entry.module, "pid": 1, "tid": track + 1,
            "ts": entry.span.start.as_micros() as u64, "dur": (entry.span.end.as_micros() - entry.span.start.as_micros()) as u64,
            "args": {"play": entry.play, "status": entry.outcome.status.word(), "place": format!("{}:{}", entry.file, entry.line)},
        }));
    }
    json!({"displayTimeUnit": "ms", "traceEvents": events}).to_string() + "\n"
}
