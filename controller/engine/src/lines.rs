//! A result's `stdout_lines` and `stderr_lines`.

use hostwright_lang::{Error, Map, Result, Value, each_line};

/// A line takes some hundred bytes, however short it is.
const MOST_LINES: usize = 4_000_000;
const STREAMS: [(&str, &str); 2] = [("stdout", "stdout_lines"), ("stderr", "stderr_lines")];

fn has_too_many_lines(text: &str) -> bool {
    text.len() > MOST_LINES && each_line(text, false).nth(MOST_LINES).is_some()
}

/// Leaves out a list that would be too long. That matters only to a task whose result is read.
pub(crate) fn add(values: &mut Map) {
    for (stream, lines) in STREAMS {
        let text = values.get(stream).map(|text| text.as_str().unwrap_or_default());
        if let Some(text) = text.filter(|text| !values.contains_key(lines) && !has_too_many_lines(text)) {
            let split = Value::list(each_line(text, false));
            values.insert(lines, split);
        }
    }
}

/// Fails if [`add`] has left one out.
pub(crate) fn require(values: &Map) -> Result<()> {
    for (stream, _) in STREAMS.into_iter().filter(|(_, lines)| !values.contains_key(lines)) {
        if values.get(stream).and_then(Value::as_str).is_some_and(has_too_many_lines) {
            let error = Error::new(format!("the task has run, but its {stream} has over {MOST_LINES} lines"));
            return Err(error.hint("have it write to a file, or print less"));
        }
    }
    Ok(())
}
