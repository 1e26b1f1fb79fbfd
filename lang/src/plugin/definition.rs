//! What a plugin declares, and how it is run.

use std::sync::Arc;

use super::{Arguments, Call, PluginContext};
use crate::{Error, ErrorKind, Result, Value};

type Function = fn(&Call<'_>) -> Result<Value>;
type Closure = dyn Fn(&Call<'_>) -> Result<Value> + Send + Sync;

#[derive(Clone)]
pub struct Plugin {
    /// Separated by spaces.
    names: &'static str,
    /// Separated by spaces. `*` takes the remaining positional arguments, and `**` unknown keywords.
    parameters: &'static str,
    strictness: Strictness,
    body: Body,
    has_effects: bool,
    is_made_of_terms: bool,
    only_counts: bool,
}

#[derive(Clone)]
enum Body {
    Function(Function),
    Closure(Arc<Closure>),
}

#[derive(Clone, Copy)]
enum Strictness {
    Strict,
    Shallow,
    Lenient,
}

/// A plugin that is given plain data: nothing undefined at any depth, and no lazy scopes.
pub const fn strict(names: &'static str, parameters: &'static str, function: Function) -> Plugin {
    Plugin::new(names, parameters, Strictness::Strict, Body::Function(function))
}

/// A plugin that only moves members about. What it is given is defined, though members may not be.
pub const fn shallow(names: &'static str, parameters: &'static str, function: Function) -> Plugin {
    Plugin::new(names, parameters, Strictness::Shallow, Body::Function(function))
}

/// A plugin that may be given undefined values.
pub const fn lenient(names: &'static str, parameters: &'static str, function: Function) -> Plugin {
    Plugin::new(names, parameters, Strictness::Lenient, Body::Function(function))
}

impl Plugin {
    const fn new(names: &'static str, parameters: &'static str, strictness: Strictness, body: Body) -> Plugin {
        Plugin { names, parameters, strictness, body, has_effects: false, is_made_of_terms: false, only_counts: false }
    }

    /// As [`strict`], for a plugin that has state of its own, such as a connection.
    pub fn from_closure(
        names: &'static str,
        parameters: &'static str,
        closure: impl Fn(&Call<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> Plugin {
        Plugin::new(names, parameters, Strictness::Strict, Body::Closure(Arc::new(closure)))
    }

    /// As [`lenient`].
    pub const fn taking_undefined(mut self) -> Plugin {
        self.strictness = Strictness::Lenient;
        self
    }

    /// It runs a program, writes a file or uses the network, so [`crate::Options::before_effect`] comes first.
    pub const fn with_effects(mut self) -> Plugin {
        self.has_effects = true;
        self
    }

    /// A lookup whose result is secret if a term is. Other lookups' terms only say where to look.
    pub const fn made_of_terms(mut self) -> Plugin {
        self.is_made_of_terms = true;
        self
    }

    /// A filter whose result is no secret, even if its input is.
    pub(crate) const fn only_counting(mut self) -> Plugin {
        self.only_counts = true;
        self
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.names().any(|known| known == name)
    }

    pub(crate) fn named(table: &'static [Plugin], name: &str) -> Option<&'static Plugin> {
        table.iter().find(|plugin| plugin.is_named(name))
    }

    fn accepts(&self, parameter: &str) -> bool {
        self.parameters.split(' ').any(|known| known == parameter)
    }

    /// Runs it as a filter, test, method or function. `title` names it in its errors.
    pub(crate) fn run(
        &self,
        context: &dyn PluginContext,
        input: Value,
        given: Arguments,
        title: impl Fn() -> String,
    ) -> Result<Value> {
        self.invoke(context, input, given, !self.only_counts).map_err(|error| titled(error, title))
    }

    pub(super) fn run_as_lookup(
        &self,
        context: &dyn PluginContext,
        terms: Value,
        given: Arguments,
        name: &str,
    ) -> Result<Value> {
        let result = self.invoke(context, terms, given, self.is_made_of_terms);
        result.map_err(|error| titled(error, || format!("lookup '{name}'")))
    }

    /// `passes_secrecy_on` says whether the result is secret if an argument is.
    fn invoke(
        &self,
        context: &dyn PluginContext,
        input: Value,
        given: Arguments,
        passes_secrecy_on: bool,
    ) -> Result<Value> {
        if self.has_effects {
            (context.options().before_effect)()?;
        }
        let call = self.bind(context, input, given)?;
        let result = match &self.body {
            Body::Function(function) => function(&call),
            Body::Closure(closure) => closure(&call),
        };
        match &result {
            Ok(value) if passes_secrecy_on => context.mask().derive(call.values(), value),
            Ok(_) => {}
            Err(error) => context.mask().derive_from_error(call.values(), error),
        }
        result
    }

    fn bind<'c>(&self, context: &'c dyn PluginContext, input: Value, given: Arguments) -> Result<Call<'c>> {
        let prepare = |value: Value| match self.strictness {
            Strictness::Strict => context.materialize(&value),
            Strictness::Shallow => value.defined(),
            Strictness::Lenient => Ok(value),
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
                None if self.accepts("**") => {
                    call.rest.named.insert(name, prepare(value)?);
                }
                None => {
                    let known = move || parameters.map(str::to_owned).collect();
                    let error = Error::new(format!("there is no argument {name:?}"));
                    return Err(error.suggesting(&name.to_string(), known));
                }
            }
        }
        Ok(call)
    }
}

fn titled(error: Error, title: impl Fn() -> String) -> Error {
    match error.kind() {
        ErrorKind::Other | ErrorKind::Unsupported if error.pos().is_none() => error.context(title()),
        _ => error,
    }
}

/// Something undefined passes through a filter, method or lookup, so that a later `default` can catch it.
pub(crate) fn deferring_undefined(result: Result<Value>) -> Result<Value> {
    match result {
        Err(error) if error.kind() == ErrorKind::Undefined => Ok(Value::Undefined(error)),
        other => other,
    }
}
