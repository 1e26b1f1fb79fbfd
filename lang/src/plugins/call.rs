//! A plugin's row in its table, and the arguments of one call to it.

use std::borrow::Cow;
use std::sync::Arc;

use hostwright_pyregex::{Flags, Regex};

use crate::python::ops;
use crate::template::Context;
use crate::value::literal;
use crate::{Error, ErrorKind, Map, Result, Value};

type Function = fn(&Call<'_>) -> Result<Value>;

pub(super) struct Plugin {
    /// Separated by spaces.
    names: &'static str,
    /// Separated by spaces. `*` takes the remaining positional arguments, and `**` unknown keywords.
    parameters: &'static str,
    needs: Needs,
    function: Function,
    /// Whether its result is made of what it is given, and so is secret if that is.
    derives: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Settled,
    Defined,
    Nothing,
}

/// A plugin that is given plain data: nothing undefined at any depth, and no lazy scopes.
pub(super) const fn settled(names: &'static str, parameters: &'static str, function: Function) -> Plugin {
    Plugin { names, parameters, needs: Needs::Settled, function, derives: true }
}

/// A plugin that only moves members about. What it is given is defined, though members may not be.
pub(super) const fn shallow(names: &'static str, parameters: &'static str, function: Function) -> Plugin {
    Plugin { names, parameters, needs: Needs::Defined, function, derives: true }
}

/// A plugin that may be given undefined values.
pub(super) const fn lenient(names: &'static str, parameters: &'static str, function: Function) -> Plugin {
    Plugin { names, parameters, needs: Needs::Nothing, function, derives: true }
}

#[derive(Clone, Default)]
pub(crate) struct Arguments {
    pub positional: Vec<Value>,
    pub named: Map,
}

impl Arguments {
    /// Python's `dict(...)`.
    pub(crate) fn into_map(self, context: &Context) -> Result<Map> {
        let mut map = Map::new();
        for source in &self.positional {
            match source.as_list() {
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

impl Plugin {
    pub(super) const fn deriving(&self, derives: bool) -> Plugin {
        Plugin { derives, ..*self }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }

    pub(super) fn named(table: &'static [Plugin], name: &str) -> Option<&'static Plugin> {
        table.iter().find(|plugin| plugin.names().any(|known| known == name))
    }

    pub(super) fn accepts(&self, parameter: &str) -> bool {
        self.parameters.split(' ').any(|known| known == parameter)
    }

    /// `title` names the plugin in its errors.
    pub(super) fn run(
        &self,
        context: &Context,
        input: Value,
        given: Arguments,
        title: impl Fn() -> String,
    ) -> Result<Value> {
        let result = self.bind(context, input, given).and_then(|call| {
            let result = (self.function)(&call);
            match &result {
                Ok(value) if self.derives => context.mask().derive(call.values(), value),
                Ok(_) => {}
                Err(error) => context.mask().derive_from_error(call.values(), error),
            }
            result
        });
        result.map_err(|error| match error.kind() {
            ErrorKind::Other if error.pos().is_none() => error.context(title()),
            _ => error,
        })
    }

    fn bind<'c>(&self, context: &'c Context, input: Value, given: Arguments) -> Result<Call<'c>> {
        let prepare = |value: Value| match self.needs {
            Needs::Settled => context.settle(&value),
            Needs::Defined => value.defined(),
            Needs::Nothing => Ok(value),
        };
        let mut call = Call { context, input: prepare(input)?, bound: Vec::new(), rest: Arguments::default() };
        let parameters = self.parameters.split_whitespace();
        let mut positions = parameters.clone().take_while(|name| !name.starts_with('*'));
        for value in given.positional {
            match positions.next() {
                Some(name) => call.bound.push((name, prepare(value)?)),
                None if self.accepts("*") => call.rest.positional.push(prepare(value)?),
                None => return Err(Error::new("too many arguments")),
            }
        }
        for (name, value) in given.named {
            match parameters.clone().find(|known| name.as_str() == Some(known)) {
                Some(name) if call.given(name).is_some() => return Err(Error::new(format!("'{name}' is given twice"))),
                Some(name) => call.bound.push((name, prepare(value)?)),
                None if self.accepts("**") => drop(call.rest.named.insert(name, prepare(value)?)),
                None => {
                    let known = move || parameters.map(str::to_owned).collect();
                    return Err(
                        Error::new(format!("there is no argument {name:?}")).suggesting(&name.to_string(), known)
                    );
                }
            }
        }
        Ok(call)
    }
}

pub(super) struct Call<'c> {
    pub context: &'c Context,
    /// What is filtered or tested, a method's receiver, or the list of a lookup's terms.
    pub input: Value,
    bound: Vec<(&'static str, Value)>,
    /// What `*` and `**` took.
    pub rest: Arguments,
}

pub(super) fn expected(what: &str, got: &Value) -> Error {
    match got {
        Value::Undefined(error) => error.clone(),
        _ => Error::new(format!("expected {what}, not {}", got.type_name())),
    }
}

/// Python's `str()`, without a copy where there is no need.
pub(super) fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Str(text) => text.as_str().into(),
        Value::Bytes(bytes) => hostwright_ostext::from_bytes(bytes),
        other => other.to_string().into(),
    }
}

impl Call<'_> {
    /// The input and every argument.
    fn values(&self) -> impl Iterator<Item = &Value> {
        let bound = self.bound.iter().map(|(_, value)| value);
        let named = self.rest.named.iter().flat_map(|(name, value)| [name, value]);
        [&self.input].into_iter().chain(bound).chain(&self.rest.positional).chain(named)
    }

    /// An argument, even if it is null.
    pub(super) fn given(&self, name: &str) -> Option<&Value> {
        self.bound.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// An argument, unless it is null or `omit`.
    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.given(name).filter(|value| !matches!(value, Value::Null | Value::Omit))
    }

    pub(super) fn need(&self, name: &str) -> Result<&Value> {
        self.given(name).ok_or_else(|| Error::new(format!("the argument '{name}' is missing")))
    }

    pub(super) fn need_text(&self, name: &str) -> Result<Cow<'_, str>> {
        self.need(name).map(text_of)
    }

    pub(super) fn text_or<'a>(&'a self, name: &str, default: &'a str) -> Cow<'a, str> {
        self.get(name).map_or(default.into(), text_of)
    }

    pub(super) fn need_int(&self, name: &str) -> Result<i128> {
        let value = self.need(name)?;
        let number = value.as_whole().or_else(|| literal::parse_int(value.as_str()?, 10));
        number.ok_or_else(|| expected(&format!("an integer for '{name}'"), value))
    }

    pub(super) fn int_or(&self, name: &str, default: i128) -> Result<i128> {
        if self.get(name).is_some() { self.need_int(name) } else { Ok(default) }
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.flag_or(name, false)
    }

    pub(super) fn flag_or(&self, name: &str, default: bool) -> bool {
        self.given(name).map_or(default, Value::is_truthy)
    }

    /// The input, turned into text.
    pub(super) fn text(&self) -> Cow<'_, str> {
        text_of(&self.input)
    }

    /// The input, which must be text already.
    pub(super) fn string(&self) -> Result<&str> {
        self.input.as_str().ok_or_else(|| expected("text", &self.input))
    }

    pub(super) fn number(&self) -> Result<f64> {
        ops::to_float(&self.input.clone().defined()?)
    }

    pub(super) fn items(&self) -> Result<Vec<Value>> {
        ops::iterate(&self.input)
    }

    pub(super) fn map(&self) -> Result<Arc<Map>> {
        self.context.mapping(&self.input)
    }

    /// A pattern with the flags `ignorecase` and `multiline`.
    pub(super) fn regex(&self, name: &str) -> Result<Regex> {
        let flags = Flags { ignore_case: self.flag("ignorecase"), multiline: self.flag("multiline"), dot_all: false };
        compile(&self.text_or(name, ""), flags)
    }
}

/// Compiles a pattern, or reuses it: `map` and `select` apply one many times, and every host applies the same.
pub(super) fn compile(pattern: &str, flags: Flags) -> Result<Regex> {
    const REMEMBERED: usize = 512;
    type Cache = std::collections::HashMap<(String, Flags), Regex>;
    static CACHE: std::sync::LazyLock<std::sync::Mutex<Cache>> = std::sync::LazyLock::new(Default::default);
    let key = (pattern.to_owned(), flags);
    if let Some(regex) = crate::template::lock(&CACHE).get(&key) {
        return Ok(regex.clone());
    }
    let regex = Regex::new(pattern, flags)?;
    let mut cache = crate::template::lock(&CACHE);
    if cache.len() >= REMEMBERED {
        cache.clear();
    }
    cache.insert(key, regex.clone());
    Ok(regex)
}
