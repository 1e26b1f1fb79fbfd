//! The arguments of one call to a plugin.

use std::borrow::Cow;
use std::sync::Arc;

use hostwright_pyregex::{Flags, Regex};

use super::PluginContext;
use crate::python::ops;
use crate::python::regex::compile;
use crate::value::literal;
use crate::{Error, Map, Result, Value};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: Map,
}

impl Arguments {
    /// Python's `dict(...)`.
    pub(crate) fn into_map(self, context: &dyn PluginContext) -> Result<Map> {
        let mut map = Map::new();
        for source in &self.positional {
            match source.as_list() {
                None if map.is_empty() => map = Arc::unwrap_or_clone(context.mapping(source)?),
                None => map.extend(context.mapping(source)?.iter()),
                Some(pairs) => {
                    for pair in pairs {
                        let [key, value] = ops::iterate(pair)?.try_into().map_err(|_| Error::new("expected pairs"))?;
                        map.insert(key.defined()?, value);
                    }
                }
            }
        }
        map.extend(self.named);
        Ok(map)
    }
}

pub struct Call<'c> {
    pub context: &'c dyn PluginContext,
    /// What is filtered or tested, a method's receiver, or the list of a lookup's terms.
    pub input: Value,
    pub(super) bound: Vec<(&'static str, Value)>,
    /// What `*` and `**` took.
    pub rest: Arguments,
}

pub(crate) fn expected(what: &str, got: &Value) -> Error {
    match got {
        Value::Undefined(error) => error.clone(),
        _ => Error::new(format!("expected {what}, not {}", got.type_name())),
    }
}

/// Python's `str()`, without a copy where there is no need.
pub(crate) fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Str(text) => text.as_str().into(),
        Value::Bytes(bytes) => hostwright_ostext::from_bytes(bytes),
        other => other.to_string().into(),
    }
}

impl Call<'_> {
    /// The input and every argument.
    pub(super) fn values(&self) -> impl Iterator<Item = &Value> {
        let bound = self.bound.iter().map(|(_, value)| value);
        let named = self.rest.named.iter().flat_map(|(name, value)| [name, value]);
        [&self.input].into_iter().chain(bound).chain(&self.rest.positional).chain(named)
    }

    /// An argument, even if it is null.
    pub fn given(&self, name: &str) -> Option<&Value> {
        self.bound.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// An argument, unless it is null or `omit`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.given(name).filter(|value| !matches!(value, Value::Null | Value::Omit))
    }

    pub fn need(&self, name: &str) -> Result<&Value> {
        self.given(name).ok_or_else(|| Error::new(format!("the argument '{name}' is missing")))
    }

    pub fn need_text(&self, name: &str) -> Result<Cow<'_, str>> {
        self.need(name).map(text_of)
    }

    pub fn text_or<'a>(&'a self, name: &str, default: &'a str) -> Cow<'a, str> {
        self.get(name).map_or(default.into(), text_of)
    }

    pub fn need_int(&self, name: &str) -> Result<i128> {
        let value = self.need(name)?;
        let number = value.as_whole().or_else(|| literal::parse_int(value.as_str()?, 10));
        number.ok_or_else(|| expected(&format!("an integer for '{name}'"), value))
    }

    pub fn int_or(&self, name: &str, default: i128) -> Result<i128> {
        if self.get(name).is_some() { self.need_int(name) } else { Ok(default) }
    }

    pub fn flag(&self, name: &str) -> bool {
        self.flag_or(name, false)
    }

    pub fn flag_or(&self, name: &str, default: bool) -> bool {
        self.given(name).map_or(default, Value::is_truthy)
    }

    /// The input, turned into text.
    pub fn text(&self) -> Cow<'_, str> {
        text_of(&self.input)
    }

    /// The input, which must be text already.
    pub fn string(&self) -> Result<&str> {
        self.input.as_str().ok_or_else(|| expected("text", &self.input))
    }

    pub fn number(&self) -> Result<f64> {
        ops::to_float(&self.input.clone().defined()?)
    }

    pub fn items(&self) -> Result<Vec<Value>> {
        ops::iterate(&self.input)
    }

    pub fn map(&self) -> Result<Arc<Map>> {
        self.context.mapping(&self.input)
    }

    /// A pattern with the flags `ignorecase` and `multiline`.
    pub fn regex(&self, name: &str) -> Result<Regex> {
        let flags = Flags { ignore_case: self.flag("ignorecase"), multiline: self.flag("multiline"), dot_all: false };
        compile(&self.text_or(name, ""), flags)
    }
}

/// Looks up each term, which must be text, and joins the lists that result.
pub fn each(c: &Call<'_>, mut look_up: impl FnMut(&str) -> Result<Vec<Value>>) -> Result<Value> {
    let mut items = Vec::new();
    for term in c.items()? {
        items.extend(look_up(term.as_str().ok_or_else(|| expected("text as a term", &term))?)?);
    }
    Ok(items.into())
}
