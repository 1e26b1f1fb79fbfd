//! `debug`, `assert` and `fail`.

use hostwright_catalog::Bound;
use hostwright_common::config::Setting;
use hostwright_engine::{Action, Context, Execution, Forecast, Request, Status, TaskResult};
use hostwright_lang::{AnsibleVersion, ErrorKind, Result, Value};
use hostwright_proto as proto;

use crate::kinds::at_once;

pub(crate) struct Debug;

impl Action for Debug {
    fn prepare(&self, _: &Context, _: &Bound) -> Result<Option<Request>> {
        Ok(None)
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        at_once(debug(context, bound))
    }
}

pub(crate) struct Assert;

impl Action for Assert {
    fn prepare(&self, _: &Context, _: &Bound) -> Result<Option<Request>> {
        Ok(None)
    }

    fn execute<'a>(&'a self, context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
        at_once(assert(context, bound))
    }

    fn foresee(&self, context: &Context, bound: &Bound) -> Option<Forecast> {
        Some(Forecast::Result(assert(context, bound).ok()?.into()))
    }
}

fn debug(context: &Context, bound: &Bound) -> Result<TaskResult> {
    let verbosity = context.config().number(Setting::Verbosity).unwrap_or(0);
    if bound.typed::<proto::Debug>()?.verbosity() > verbosity as i64 {
        let reason = "Verbosity threshold not met.";
        let mut result = TaskResult { status: Status::Declined, ..TaskResult::of([("skipped_reason", reason)]) };
        result.values.extend((context.version() >= AnsibleVersion::V2_22).then_some(("msg", reason)));
        return Ok(result);
    }
    let (name, value) = match bound.values.get("var") {
        Some(Value::Str(expression)) => match context.templar().evaluate(expression, context.scope()) {
            Err(error) if error.kind() == ErrorKind::Undefined => {
                (expression.to_string(), format!("VARIABLE IS NOT DEFINED!: {error}").into())
            }
            value => (expression.to_string(), value.and_then(|value| value.limit_written_size().map(|()| value))?),
        },
        Some(other) => (format!("<class '{}'>", other.type_name()), other.clone()),
        None if bound.nulls.iter().any(|name| name == "msg") => ("msg".to_owned(), Value::Null),
        None => ("msg".to_owned(), bound.values.get("msg").cloned().unwrap_or_else(|| "Hello world!".into())),
    };
    Ok(TaskResult { values: [(name, value)].into_iter().collect(), always_shown: true, ..TaskResult::default() })
}

fn assert(context: &Context, bound: &Bound) -> Result<TaskResult> {
    let mut that = bound.values.get("that").cloned().unwrap_or_default();
    if that.as_text().is_some_and(|text| text.starts_with("{{"))
        && let Ok(list @ Value::List(_)) = context.render(&that)
    {
        that = list;
    }
    let message = |name, default: &str| bound.values.get(name).cloned().unwrap_or_else(|| default.into());
    Ok(match context.first_false(that.one_or_many())? {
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

pub(crate) fn fail(_: &Context, bound: &Bound) -> Result<TaskResult> {
    Ok(TaskResult::failure(bound.values.get("msg").cloned()))
}
