//! Conditions and bare expressions, and the templates that people put inside them.

use super::context::Context;
use super::output::Typing;
use super::rewrite::Mode;
use super::run;
use super::variable_path::VariablePath;
use crate::plugin::PluginContext;
use crate::value::literal;
use crate::{Error, ErrorKind, FileOptions, Map, Result, Text, Value};

pub(super) fn holds(context: &Context, condition: &Value) -> Result<bool> {
    let value = match condition {
        Value::Null => return broken(context, condition, "the condition is empty", true),
        Value::Str(text) if text.trim().is_empty() => {
            return broken(context, condition, "the condition is empty", true);
        }
        Value::Str(text) if text.is_template() && is_wrapped(text) => match context.force(condition).defined()? {
            Value::Str(inner) if inner.trim().is_empty() => return holds(context, &inner.into()),
            Value::Str(inner) => literal_or_expression(context, &inner)?,
            other => other,
        },
        Value::Str(text) => literal_or_expression(context, text)?,
        other => context.force(other),
    };
    match value.defined()? {
        Value::Bool(result) => Ok(result),
        other => {
            let problem = format!("the condition gave a value of type {}, not a boolean", other.type_name());
            broken(context, condition, &problem, other.is_truthy())
        }
    }
}

fn broken(context: &Context, condition: &Value, problem: &str, truth: bool) -> Result<bool> {
    if !context.before_2_19() {
        let error = Error::new(problem).hint("compare it with something, or add '| bool' or '| length > 0'");
        if !context.options().allow_broken_conditionals {
            return Err(error);
        }
        context.warn(error.at_any(condition.as_text().and_then(Text::pos)));
    }
    Ok(truth)
}

/// Whether the whole text is one template, and not an expression with templates in it.
pub(super) fn is_wrapped(text: &str) -> bool {
    let text = text.trim();
    text.starts_with("{%") || (text.starts_with("{{") && template_length(text) == Some(text.len()))
}

/// The length of the `{{ }}` that `text` starts with.
fn template_length(text: &str) -> Option<usize> {
    let (mut rest, mut depth) = (text, 0);
    loop {
        rest = &rest[rest.find(['\'', '"', '{', '}'])?..];
        depth += i32::from(rest.starts_with('{')) - i32::from(rest.starts_with('}'));
        rest = literal::split_string(rest).map_or(&rest[1..], |(_, after)| after);
        if depth == 0 {
            return Some(text.len() - rest.len());
        }
    }
}

fn as_literal(text: &str) -> Option<Value> {
    literal::parse(text, true)
}

fn literal_or_expression(context: &Context, text: &Text) -> Result<Value> {
    if text.pos().is_none()
        && let Some(literal) = as_literal(text)
    {
        return Ok(literal);
    }
    evaluate(context, text)
}

/// The result is forced.
pub(super) fn evaluate(context: &Context, text: &Text) -> Result<Value> {
    if let Some(path) = VariablePath::parse(text) {
        Ok(context.follow(&path).force())
    } else if text.pos().is_none() {
        Err(not_authored())
    } else if text.is_template() && context.before_2_19() {
        let (source, values) = splice(context, text)?;
        evaluate_source(&context.with_variables(values), &source)
    } else {
        evaluate_source(context, text).map_err(|error| match error.kind() {
            ErrorKind::Syntax if text.is_template() => {
                error.hint("write variables without {{ }} inside an expression, or run with --ansible-version 2.18")
            }
            _ => error,
        })
    }
}

fn not_authored() -> Error {
    Error::new("text that was computed or came from a host is not evaluated as an expression")
        .hint("write the expression itself in the playbook, without {{ }}")
}

fn evaluate_source(context: &Context, source: &str) -> Result<Value> {
    let program = context.programs().get(source, Mode::Expression, &FileOptions::default(), None)?;
    run::run(context, &program, Typing::Native, Vec::new())
}

/// Before 2.19, templates inside an expression are rendered into its source. Only authored text, numbers and names
/// go in as source here: anything else is passed in a variable, so that data cannot become code.
fn splice(context: &Context, text: &str) -> Result<(String, Map)> {
    let (mut source, mut values, mut rest) = (String::new(), Map::new(), text);
    // The open string's quote, and where it starts in `source`.
    let mut string: Option<(char, usize)> = None;
    while let Some(c) = rest.chars().next() {
        let length = if rest.starts_with("{{") { template_length(rest) } else { None };
        let Some(length) = length else {
            let length = rest.chars().take(if c == '\\' { 2 } else { 1 }).map(char::len_utf8).sum();
            source += &rest[..length];
            rest = &rest[length..];
            match string {
                None if matches!(c, '\'' | '"') => string = Some((c, source.len() - 1)),
                Some((quote, start)) if quote == c => {
                    if source[start..].contains(&format!("{quote} ~ ")) {
                        source.insert(start, '(');
                        source.push(')');
                    }
                    string = None;
                }
                _ => {}
            }
            continue;
        };
        let value = context.render_source(&rest[..length])?;
        rest = &rest[length..];
        let mut bind = |value: Value| {
            let name = format!("_spliced_{}", values.len());
            values.insert(&name, value);
            name
        };
        source += &match (&value, string) {
            (_, Some((quote, _))) => format!("{quote} ~ {} ~ {quote}", bind(context.to_text(&value)?.into())),
            (Value::Str(text), _) if text.pos().is_some() || is_name_or_number(text) => text.to_string(),
            (Value::Str(text), _) => bind(as_literal(text).ok_or_else(not_authored)?),
            (Value::Int(_) | Value::BigInt(_), _) => value.to_string(),
            _ => bind(value),
        };
    }
    Ok((source, values))
}

fn is_name_or_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') || VariablePath::parse(text).is_some()
}
