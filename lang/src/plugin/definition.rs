//! What a plugin declares, and how it is run.

use std::sync::Arc;

use super::{Arguments, Call, PluginContext, memo};
use crate::mask::may_spell_text;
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
    reads_outside: bool,
    is_made_of_terms: bool,
    makes: Makes,
}

#[derive(Clone)]
enum Body {
    Function(Function),
    Closure(Arc<Closure>),
}

/// What a result may hold that the arguments did not. Only that has to be searched for secrets.
#[derive(Clone, Copy)]
enum Makes {
    Anything,
    /// Nothing, unless its input is a text, which it may take apart.
    Characters,
    Nothing,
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
        Plugin {
            names,
            parameters,
            strictness,
            body,
            has_effects: false,
            reads_outside: false,
            is_made_of_terms: false,
            makes: Makes::Anything,
        }
    }

    /// As [`strict`], for a plugin that has state of its own, such as a connection.
    pub fn from_closure(
        names: &'static str,
        parameters: &'static str,
        closure: impl Fn(&Call<'_>) -> Result<Value> + Send + Sync + 'static,
    ) -> Plugin {
        Plugin::new(names, parameters, Strictness::Strict, Body::Closure(Arc::new(closure))).reading_outside()
    }

    /// As [`lenient`].
    pub const fn taking_undefined(mut self) -> Plugin {
        self.strictness = Strictness::Lenient;
        self
    }

    /// It runs a program, writes a file or uses the network, so [`crate::Options::before_effect`] comes first.
    pub const fn with_effects(mut self) -> Plugin {
        self.has_effects = true;
        self.reading_outside()
    }

    /// Its result depends on more than its arguments, as on a file or the clock. So it is never remembered.
    pub const fn reading_outside(mut self) -> Plugin {
        self.reads_outside = true;
        self
    }

    /// A lookup whose result is secret if a term is. Other lookups' terms only say where to look.
    pub const fn made_of_terms(mut self) -> Plugin {
        self.is_made_of_terms = true;
        self
    }

    /// A filter whose result tells no new secret, such as one that counts, or merges dictionaries.
    pub(crate) const fn making_no_text(mut self) -> Plugin {
        self.makes = Makes::Nothing;
        self
    }

    /// A filter whose result is made of its arguments or their members, as they are.
    pub(crate) const fn moving_members(mut self) -> Plugin {
        self.makes = Makes::Characters;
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
        let invoke = |input, given| self.invoke(context, input, given, true);
        let result = match self.body {
            Body::Function(function) if !self.reads_outside => {
                let plugin = (function as usize, self.names);
                context.plugins().memo.call(plugin, (input, given), context.mask(), invoke)
            }
            _ => {
                memo::note_outside_read();
                invoke(input, given)
            }
        };
        result.map_err(|error| titled(error, title))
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
        // A loop that wraps a value once more for each item would end in a stack overflow.
        let result = result.and_then(|value| value.limit_nesting().map(|()| value));
        match &result {
            Ok(value) if passes_secrecy_on && self.may_tell_secrets(&call, value) => {
                context.mask().derive(call.values(), value)
            }
            Ok(_) => {}
            Err(error) => context.mask().derive_from_error(call.values(), error),
        }
        result
    }

    fn may_tell_secrets(&self, call: &Call<'_>, result: &Value) -> bool {
        match self.makes {
            Makes::Anything => true,
            Makes::Characters => matches!(call.input, Value::Str(_) | Value::Bytes(_)) || may_spell_text(result),
            Makes::Nothing => false,
        }
    }

    fn bind<'c>(&self, context: &'c dyn PluginContext, input: Value, given: Arguments) -> Result<Call<'c>> {
        let prepare = |value: Value| match self.strictness {
            Strictness::Strict => {
                let value = context.materialize(&value)?;
                if matches!(self.makes, Makes::Anything) {
                    value.limit_written_size()?;
                }
                Ok(value)
            }
            Strictness::Shallow => value.defined(),
            Strictness::Lenient => Ok(value),
        };
        let input = match input {
            Value::Str(text) if matches!(self.makes, Makes::Anything) => text.for_reading().into(),
            other => other,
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
