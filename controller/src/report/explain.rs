//! A failure in words.

use hostwright_engine::{Heading, Status, TaskResult};
use hostwright_lang::{Error, Value};
use hostwright_playbook::Task;
use hostwright_screen::Masker;

use super::to_json;
use crate::secret_names::before_secrets;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// For a report file.
    Kept,
    Usual,
    Everything,
}

/// Why a task failed: the cause, the source, and the command's output as text. It comes back masked.
pub(super) fn explain(heading: &Heading, result: &TaskResult, depth: Depth, masker: Masker) -> String {
    let everything = depth == Depth::Everything;
    let text = |name: &str| result.values.get(name).filter(|value| value.is_truthy()).map(|value| masker.value(value));
    if result.status == Status::Unreachable {
        return text("msg").map(|msg| msg.to_string()).unwrap_or_default();
    }
    let pos = result.error.as_ref().and_then(Error::pos).unwrap_or(&heading.task.pos);
    if result.no_log {
        return format!("{} (no_log hides the details)\n --> {pos}", result.kind_of_failure());
    }
    let lines = |value: &Value| {
        value.as_list().map_or_else(
            || value.to_string(),
            |items| items.iter().map(Value::to_string).collect::<Vec<_>>().join("\n"),
        )
    };
    // A command that succeeded, and that a condition has failed, has no complaint of its own.
    let is_overruled = result.values.get("rc").and_then(Value::as_int) == Some(0)
        && (text("failed_when_result").is_some() || text("attempts").is_some());
    let cause = match (text("failed_when_result"), text("attempts"), text("msg")) {
        (_, _, Some(msg)) if !is_overruled && !heading.task.spec().prints => lines(&msg),
        (None, Some(retries), _) => format!("`until` did not hold after {retries} retries"),
        _ => result.kind_of_failure(),
    };
    let error = result.error.clone().unwrap_or_else(|| Error::new(cause)).at(pos);
    let mut report = masker.text(&if depth == Depth::Kept { without_source(&error) } else { error.report() });
    let shown: &[&str] =
        if everything { &["stdout", "stderr"] } else { &["assertion", "cmd", "rc", "stdout", "stderr"] };
    for (name, value) in shown.iter().filter_map(|name| Some((name, text(name)?))) {
        let value = command_line(&value);
        let value = value.trim_end();
        report += &if value.contains('\n') {
            format!("\n{name}:\n    {}", value.replace('\n', "\n    "))
        } else {
            format!("\n{name}: {value}")
        };
    }
    if everything {
        report += &format!("\nresult: {}", to_json(&masker.named(&result.to_map()).into(), None));
    }
    report
}

/// The line that a failure points at, for a file. It ends before a value that may be a secret which no mask knows.
pub(super) fn source_of(heading: &Heading, result: &TaskResult) -> String {
    let pos = result.error.as_ref().and_then(Error::pos).unwrap_or(&heading.task.pos);
    match pos.source_line() {
        line if line.is_empty() || result.no_log || result.status == Status::Unreachable => String::new(),
        line => format!("{} | {}", pos.line(), before_secrets(line)),
    }
}

/// A task's command, or else its module. It is not rendered, since a variable may hold a secret that no mask knows.
pub(super) fn written_command(task: &Task) -> String {
    let written = ["cmd", "argv"].into_iter().find_map(|name| task.arguments.named.get(name));
    match written.filter(|_| !task.pos.source().is_decrypted()) {
        Some(command) => before_secrets(&command_line(&command.to_inert())),
        None => task.written_action.clone(),
    }
}

/// A list of words as a shell would take it. Text stays as it is.
fn command_line(value: &Value) -> String {
    match value.as_list() {
        Some(words) => shell_words::join(words.iter().map(Value::to_string)),
        None => value.to_string(),
    }
}

/// A line that was never rendered or bound may hold a password that no mask knows, so messages in files do not quote it.
pub(super) fn without_source(error: &Error) -> String {
    let place = error.pos().map(|pos| format!("\n --> {pos}")).unwrap_or_default();
    let hint = error.help().map(|hint| format!("\nhint: {hint}")).unwrap_or_default();
    format!("{error}{place}{hint}")
}
