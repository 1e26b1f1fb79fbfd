//! The names that every template has unless a variable takes them, and the functions among them that need no run.

use super::rewrite::{Mode, is_jinjas_own};
use crate::plugin::{Arguments, Plugin, PluginContext, deferring_undefined, expected, lenient, shallow, strict};
use crate::python::{datetime, ops};
use crate::{Error, ErrorKind, Result, Value};

pub(super) const NAMES: [&str; 10] =
    ["lookup", "query", "q", "range", "dict", "now", "undef", "namespace", "cycler", "joiner"];

/// Whether a template has this name without any scope defining it.
pub(super) fn is_provided(name: &str, mode: Mode) -> bool {
    NAMES.contains(&name)
        || is_jinjas_own(name)
        || name == "vars"
        || (mode == Mode::File && (name == "ansible_managed" || is_file_variable(name)))
}

fn is_file_variable(name: &str) -> bool {
    matches!(
        name.strip_prefix("template_"),
        Some("host" | "path" | "fullpath" | "destpath" | "run_date" | "uid" | "mtime")
    )
}

pub(super) fn call(context: &dyn PluginContext, name: &str, arguments: Arguments) -> Result<Value> {
    let function = Plugin::named(FUNCTIONS, name).ok_or_else(|| Error::new(format!("{name} is no function")))?;
    deferring_undefined(function.run(context, Value::Null, arguments, || format!("{name}()")))
}

const FUNCTIONS: &[Plugin] = &[
    strict("range", "*", |c| {
        let bounds =
            c.rest.positional.iter().map(|bound| bound.as_whole().ok_or_else(|| expected("an integer", bound)));
        let range = match bounds.collect::<Result<Vec<_>>>()?[..] {
            [stop] => ops::range(0, stop, 1),
            [start, stop] => ops::range(start, stop, 1),
            [start, stop, step] => ops::range(start, stop, step),
            _ => return Err(Error::new("it takes one to three integers")),
        };
        Ok(Value::list(range?))
    }),
    lenient("dict", "* **", |c| Ok(c.rest.clone().into_map(c.context)?.into())),
    strict("now", "utc fmt", |c| {
        c.context.note_impurity();
        c.context.scope().note_varying("the time");
        let now = datetime::moment(jiff::Timestamp::now(), c.flag("utc"));
        c.get("fmt").map_or(Ok(now.into()), |format| datetime::strftime(&now, &format.to_string()))
    }),
    shallow("undef", "hint", |c| {
        Err(Error::of_kind(ErrorKind::Undefined, c.text_or("hint", "a mandatory variable has not been overridden")))
    }),
];
