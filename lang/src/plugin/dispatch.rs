//! Calls a filter, test or lookup by its name. A lookup's input is the list of its terms.

use super::{Arguments, Plugin, PluginContext, PluginKind, deferring_undefined};
use crate::{Error, ErrorKind, Map, Result, Value};

pub(crate) fn filter(context: &dyn PluginContext, name: &str, input: Value, arguments: Arguments) -> Result<Value> {
    deferring_undefined(run(context, PluginKind::Filter, name, input, arguments))
}

pub(crate) fn test(context: &dyn PluginContext, name: &str, input: Value, arguments: Arguments) -> Result<bool> {
    Ok(run(context, PluginKind::Test, name, input, arguments)?.is_truthy())
}

fn run(context: &dyn PluginContext, kind: PluginKind, name: &str, input: Value, given: Arguments) -> Result<Value> {
    let (plugins, title) = (context.plugins(), || format!("{kind} '{name}'"));
    match plugins.find(kind, name)?.run(context, input.clone(), given.clone(), title) {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            plugins.substitute(kind, name).ok_or(error)?.run(context, input, given, title)
        }
        result => result,
    }
}

/// `lookup(...)`, or `query(...)` if a list is wanted.
pub(crate) fn lookup(context: &dyn PluginContext, mut arguments: Arguments, want_list: bool) -> Result<Value> {
    let want_list = arguments.named.remove("wantlist").is_some_and(|wanted| wanted.is_truthy()) || want_list;
    let errors = arguments.named.remove("errors").map_or("strict".into(), |errors| errors.to_string());
    arguments.named.remove("allow_unsafe");
    let (name, terms) = arguments.positional.split_first().ok_or_else(|| Error::new("a lookup needs a name"))?;
    let name = name.clone().defined()?.to_string();
    let plugin = context.plugins().find(PluginKind::Lookup, &name)?;
    let items = match look_up(context, &plugin, &name, terms.to_vec(), arguments.named) {
        Ok(items) => items,
        Err(error) if !matches!(errors.as_str(), "warn" | "ignore") => return deferring_undefined(Err(error)),
        Err(error) => {
            if errors == "warn" {
                context.warn(error);
            }
            return Ok(if want_list { Vec::new().into() } else { Value::Null });
        }
    };
    if want_list || items.is_empty() {
        return Ok(items.into());
    }
    Ok(match (&items[..], items.iter().map(Value::as_str).collect::<Option<Vec<_>>>()) {
        ([single], _) => single.clone(),
        (_, Some(texts)) => texts.join(",").into(),
        _ => items.into(),
    })
}

/// The items of `with_NAME`. `forced_terms` is called only if there is such a lookup.
pub(crate) fn loop_items(
    context: &dyn PluginContext,
    name: &str,
    forced_terms: impl FnOnce() -> Value,
) -> Result<Vec<Value>> {
    let plugin = context.plugins().find(PluginKind::Lookup, name)?;
    let mut terms = forced_terms().defined()?;
    if plugin.is_named("first_found") {
        terms = without_undefined(&terms);
    }
    let terms = match &terms {
        Value::Map(map) if plugin.is_named("items") && context.before_2_19() => map.keys().cloned().collect(),
        single => single.one_or_many().to_vec(),
    };
    let items = context.finish(&look_up(context, &plugin, name, terms, Map::new())?.into())?;
    Ok(items.as_list().unwrap_or_default().to_vec())
}

fn look_up(
    context: &dyn PluginContext,
    plugin: &Plugin,
    name: &str,
    terms: Vec<Value>,
    named: Map,
) -> Result<Vec<Value>> {
    context.note_impurity();
    let (terms, given) = (Value::from(terms), Arguments { positional: Vec::new(), named });
    let items = match plugin.run_as_lookup(context, terms.clone(), given.clone(), name) {
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            let substitute = context.plugins().substitute(PluginKind::Lookup, name).ok_or(error)?;
            substitute.run_as_lookup(context, terms, given, name)?
        }
        result => result?,
    };
    Ok(items.as_list().unwrap_or_default().to_vec())
}

fn without_undefined(value: &Value) -> Value {
    let is_kept = |value: &Value| !matches!(value, Value::Undefined(error) if error.kind() == ErrorKind::Undefined);
    match value {
        Value::List(items) => items.iter().filter(|item| is_kept(item)).map(without_undefined).collect(),
        Value::Map(map) => {
            Value::map(map.iter().filter(|(_, v)| is_kept(v)).map(|(key, value)| (key, without_undefined(value))))
        }
        other => other.clone(),
    }
}
