//! `debug`, `assert` and `fail`.

use hostwright_lang::{ErrorKind, Map, Result, Value};
use hostwright_proto as proto;

use crate::catalog::Bound;
use crate::config::Setting;
use crate::engine::{Status, Step, TaskResult};

pub(super) fn debug(step: &Step, bound: &Bound, given: &Map) -> Result<TaskResult> {
    let verbosity = step.config().number(Setting::Verbosity).unwrap_or(0);
    if bound.typed::<proto::Debug>()?.verbosity() > verbosity as i64 {
        return Ok(TaskResult {
            status: Status::Declined,
            ..TaskResult::of([("skipped_reason", "Verbosity threshold not met.")])
        });
    }
    let (name, value) = match bound.values.get("var") {
        Some(Value::Str(expression)) => match step.templar().evaluate(expression, &step.scope) {
            Err(error) if error.kind() == ErrorKind::Undefined => {
                (expression.to_string(), format!("VARIABLE IS NOT DEFINED!: {error}").into())
            }
            value => (expression.to_string(), value?),
        },
        Some(other) => (format!("<class '{}'>", other.type_name()), other.clone()),
        None => ("msg".to_owned(), given.get("msg").cloned().unwrap_or_else(|| "Hello world!".into())),
    };
    Ok(TaskResult { values: [(name, value)].into_iter().collect(), always_shown: true, ..TaskResult::default() })
}

pub(super) fn assert(step: &Step, bound: &Bound) -> Result<TaskResult> {
    let mut that = bound.values.get("that").cloned().unwrap_or_default();
    if that.as_text().is_some_and(|text| text.starts_with("{{"))
        && let Ok(list @ Value::List(_)) = step.render(&that)
    {
        that = list;
    }
    let message = |name, default: &str| bound.values.get(name).cloned().unwrap_or_else(|| default.into());
    Ok(match step.first_false(that.one_or_many())? {
        Some(condition) => {
            let mut result = TaskResult::failure(message("fail_msg", "Assertion failed"));
            result.values.extend([("assertion", condition.to_inert()), ("evaluated_to", false.into())]);
            result
        }
        None => TaskResult {
            always_shown: !bound.typed::<proto::Assert>()?.quiet(),
            ..TaskResult::of([("msg", message("success_msg", "All assertions passed"))])
        },
    })
}

pub(super) fn fail(bound: &Bound) -> TaskResult {
    TaskResult::failure(bound.values.get("msg").cloned())
}
