//! Lazy variables: a value is rendered only as far as it is read.
//!
//! A value goes through these stages. *Resolved*: it is not itself a template, though its members may be.
//! *Forced*: no template is left at any depth, and those that failed are `Undefined`. *Materialized*: scopes are
//! expanded and any failure is raised. *Finished*: tuples are lists and `omit` is dropped.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::output::Typing;
use super::overlay::Overlay;
use super::program::Programs;
use super::rewrite::Mode;
use super::run;
use super::variable_path::VariablePath;
use crate::mask::Secrecy;
use crate::plugin::{PluginContext, Registry, memo};
use crate::python::{datetime, ops, position};
use crate::sync::lock;
use crate::value::MAX_NESTING;
use crate::value::unfinished::UnfinishedKeys;
use crate::{Error, ErrorKind, FileOptions, List, Map, Options, Result, Scope, Text, Value};

/// How many templates may be waiting on one another.
const MAX_TEMPLATE_DEPTH: usize = 200;
/// How many lists and maps one request may rebuild. Variables that each name the last one twice double this.
const MAX_REBUILT: usize = 2_000_000;

/// What all requests to one templar share.
pub(super) struct Shared {
    pub options: Options,
    pub plugins: Registry,
    pub programs: Programs,
}

/// One request to the templar, and the scope that is being read.
#[derive(Clone)]
pub(super) struct Context {
    request: Arc<Request>,
    pub scope: Arc<dyn Scope>,
}

struct Request {
    shared: Arc<Shared>,
    progress: Mutex<Progress>,
}

/// The addresses of a template and of the scope that it is rendered in.
type Key = (usize, usize);

#[derive(Default)]
struct Progress {
    active: Vec<Option<Key>>,
    /// Each entry keeps its text and scope alive, so that their addresses stay theirs.
    rendered: HashMap<Key, (Value, Text, Arc<dyn Scope>)>,
    /// Counts results that might differ next time. A template that met one is not remembered.
    impurities: u64,
    rebuilt: usize,
    /// Once a limit is hit, everything else fails at once.
    exhausted: Option<Error>,
}

/// A value as it was written, with the context to render it in.
#[derive(Clone)]
pub(super) struct Lazy {
    pub value: Value,
    pub context: Context,
}

impl Context {
    pub(super) fn new(shared: &Arc<Shared>, scope: &Arc<dyn Scope>) -> Context {
        Context {
            request: Arc::new(Request { shared: shared.clone(), progress: Mutex::default() }),
            scope: scope.clone(),
        }
    }

    pub(super) fn programs(&self) -> &Programs {
        &self.request.shared.programs
    }

    /// What a `for` loop goes through.
    pub(super) fn iterate(&self, value: &Value) -> Result<Vec<Value>> {
        let members = ops::iterate(value)?;
        if value.as_text().is_some() {
            self.mask().derive([value], &Value::list(&members));
        }
        Ok(members)
    }

    fn within(&self, scope: Arc<dyn Scope>) -> Context {
        Context { request: self.request.clone(), scope }
    }

    pub(super) fn with_variables(&self, front: Map) -> Context {
        self.within(Arc::new(Overlay { front, back: self.scope.clone() }))
    }

    pub(super) fn lazy(&self, value: Value) -> Lazy {
        Lazy { value, context: self.clone() }
    }

    /// A variable as it was written.
    pub(super) fn raw_variable(&self, name: &str) -> Option<Value> {
        match name {
            "omit" => Some(Value::Omit),
            "vars" => Some(Value::Scope(self.scope.clone())),
            _ => self.scope.get(name),
        }
    }

    pub(super) fn undefined_variable(&self, name: &str) -> Value {
        let scope = self.scope.clone();
        let error = Error::of_kind(ErrorKind::Undefined, format!("'{name}' is undefined"));
        Value::Undefined(error.suggesting(name, move || scope.names()))
    }

    /// Resolves a variable. Before 2.19, a failure anywhere inside it is a failure of the whole.
    pub(super) fn read(&self, raw: Value) -> Lazy {
        if !self.before_2_19() {
            return self.lazy(raw).resolve();
        }
        let value = self.force(&raw);
        self.lazy(first_failure(&value).unwrap_or(value))
    }

    pub(super) fn follow(&self, path: &VariablePath<'_>) -> Lazy {
        let start = self.read(self.raw_variable(path.name).unwrap_or_else(|| self.undefined_variable(path.name)));
        path.steps.iter().fold(start, |value, step| value.item(step))
    }

    /// Runs `work` one template deeper, refusing cycles and runaway recursion.
    pub(super) fn nested<T>(&self, key: Option<Key>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut progress = lock(&self.request.progress);
        if progress.active.len() >= MAX_TEMPLATE_DEPTH {
            let message = format!("recursive loop: templates refer to one another more than {MAX_TEMPLATE_DEPTH} deep");
            progress.exhausted = Some(Error::new(message));
        }
        if let Some(error) = &progress.exhausted {
            return Err(error.clone());
        } else if key.is_some() && progress.active.contains(&key) {
            progress.impurities += 1;
            return Err(Error::new("recursive loop: this template depends on its own result")
                .hint("a variable cannot refer to its own earlier value; give one of the two another name"));
        }
        progress.active.push(key);
        drop(progress);
        let result = work();
        lock(&self.request.progress).active.pop();
        result
    }

    fn render_text(&self, text: &Text) -> Lazy {
        let key = (text.identity(), Arc::as_ptr(&self.scope).addr());
        let progress = lock(&self.request.progress);
        if let Some((value, ..)) = progress.rendered.get(&key) {
            return self.lazy(value.clone());
        }
        let impurities = progress.impurities;
        drop(progress);
        let result = self.nested(Some(key), || {
            if let Some(path) = VariablePath::of_template(text)
                && !self.before_2_19()
            {
                return Ok(self.follow(&path));
            }
            let value = self.render_source(text).unwrap_or_else(Value::Undefined);
            let value = located(value, text);
            if self.is_secret_template(text) {
                self.mask().add_value(&value, Secrecy::Decrypted);
            }
            let mut progress = lock(&self.request.progress);
            if progress.impurities == impurities {
                progress.rendered.insert(key, (value.clone(), text.clone(), self.scope.clone()));
            }
            Ok(self.lazy(value))
        });
        let Lazy { value, context } = result.unwrap_or_else(|error| self.lazy(Value::Undefined(error)));
        Lazy { value: located(value, text), context }
    }

    /// Whether the template was itself encrypted, and does more than name a variable.
    fn is_secret_template(&self, text: &Text) -> bool {
        text.pos().is_some_and(|pos| pos.source().is_decrypted())
            && VariablePath::of_template(text).is_none()
            && self.mask().secrecy_of(text).is_some()
    }

    /// Renders text that the caller knows to be authored. The result is forced.
    pub(super) fn render_source(&self, source: &str) -> Result<Value> {
        let typing = Typing::of(self.options());
        let line = source.strip_suffix('\n').unwrap_or(source);
        let Some(path) = VariablePath::of_template(line) else {
            let program = self.programs().get(source, Mode::Value, &FileOptions::default(), None)?;
            return run::run(self, &program, typing, Vec::new());
        };
        let value = self.follow(&path).force().defined()?;
        // Even before 2.19, a number keeps its type when its variable stands alone.
        if path.steps.is_empty() && matches!(value, Value::Int(_) | Value::BigInt(_) | Value::Float(_) | Value::Null) {
            return Ok(value);
        }
        Ok(super::output::with_final_newlines(typing.apply(value), source.len() - line.len(), "\n"))
    }

    pub(super) fn force(&self, raw: &Value) -> Value {
        self.lazy(raw.clone()).force()
    }

    /// Counts one more list or map to rebuild, at this depth.
    fn enter(&self, depth: usize) -> Result<()> {
        let mut progress = lock(&self.request.progress);
        progress.rebuilt += 1;
        if progress.rebuilt > MAX_REBUILT {
            let message = format!("the value expands to more than {MAX_REBUILT} lists and dictionaries");
            progress.exhausted.get_or_insert_with(|| Error::new(message));
        } else if depth > MAX_NESTING {
            let message = format!("recursive loop: a value is nested more than {MAX_NESTING} deep");
            progress.exhausted = Some(Error::new(message));
        }
        progress.exhausted.clone().map_or(Ok(()), Err)
    }

    fn complete<'v>(&self, value: &'v Value, finish: bool, depth: usize) -> Result<Value> {
        let holds = value.holds();
        if !(holds.deferred || finish && holds.transient) {
            return Ok(value.clone());
        }
        self.enter(depth)?;
        let is_kept = |member: &Value| !(finish && matches!(member, Value::Omit));
        let complete = |member| self.complete(member, finish, depth + 1);
        match value {
            Value::Undefined(error) => Err(error.clone()),
            Value::Scope(_) => self.complete(&Value::Map(self.mapping(value)?), finish, depth + 1),
            Value::Tuple(items) if !finish => Ok(Value::tuple(items.iter().map(complete).collect::<Result<Vec<_>>>()?)),
            Value::List(items) | Value::Tuple(items) => {
                let all =
                    |items: &'v List| items.iter().filter(|item| is_kept(item)).map(complete).collect::<Result<List>>();
                Ok(Value::List(match items.unfinished_ends() {
                    Some(ends) => all(&ends.before)?.concat(&ends.finished).concat(&all(&ends.after)?),
                    None => all(items)?,
                }))
            }
            Value::Map(map)
                if let Some(UnfinishedKeys { finished, keys }) = map.unfinished_keys()
                    && keys
                        .iter()
                        .all(|key| map.get_key(key).is_some_and(is_kept) || finished.get_key(key).is_none()) =>
            {
                let mut completed = finished.clone();
                for (key, member) in keys.iter().filter_map(|key| Some((key, map.get_key(key)?))) {
                    if is_kept(member) {
                        completed.insert(key, complete(member)?);
                    }
                }
                Ok(completed.into())
            }
            Value::Map(map) => {
                let entries = map.iter().filter(|(_, member)| is_kept(member));
                Ok(entries.map(|(key, member)| Ok((key, complete(member)?))).collect::<Result<Map>>()?.into())
            }
            other => Ok(other.clone()),
        }
    }

    /// A forced value as it appears among a template's text.
    pub(super) fn to_text(&self, value: &Value) -> Result<String> {
        Ok(self.printed(value)?.into_owned())
    }

    pub(super) fn printed<'v>(&self, value: &'v Value) -> Result<Cow<'v, str>> {
        Ok(match value {
            Value::Null | Value::Omit => "".into(),
            Value::Str(text) => text.as_str().into(),
            other => {
                let complete = self.complete(other, !self.before_2_19(), 0)?;
                complete.limit_written_size()?;
                let text = complete.to_string();
                if complete.as_float().is_none() && !self.mask().is_empty() {
                    self.mask().derive([&complete], &Value::from(&text));
                }
                text.into()
            }
        })
    }
}

impl PluginContext for Context {
    fn options(&self) -> &Options {
        &self.request.shared.options
    }

    fn plugins(&self) -> &Registry {
        &self.request.shared.plugins
    }

    fn scope(&self) -> &dyn Scope {
        &*self.scope
    }

    fn note_impurity(&self) {
        memo::note_outside_read();
        lock(&self.request.progress).impurities += 1;
    }

    fn variable(&self, name: &str) -> Value {
        self.follow(&VariablePath { name, steps: Vec::new() }).force()
    }

    fn item(&self, container: &Value, key: &Value) -> Value {
        self.lazy(container.clone()).item(key).force()
    }

    fn mapping(&self, value: &Value) -> Result<Arc<Map>> {
        match value {
            Value::Map(map) => Ok(map.clone()),
            Value::Scope(scope) => {
                let inside = self.within(scope.clone());
                // A host's variables hold `hostvars` again, without end.
                let names = scope.all_names()?.into_iter().filter(|name| name != "hostvars");
                let entry = |name: String| {
                    let raw = scope.get(&name)?;
                    let forced = inside.force(&raw);
                    let stays_raw = self.before_2_19() && first_failure(&forced).is_some();
                    Some((name, if stays_raw { raw.to_inert() } else { forced }))
                };
                Ok(Arc::new(names.filter_map(entry).collect()))
            }
            Value::Undefined(error) => Err(error.clone()),
            other => Err(Error::new(format!("expected a dictionary, not {}", other.type_name()))),
        }
    }

    fn materialize(&self, forced: &Value) -> Result<Value> {
        self.complete(forced, false, 0)
    }

    fn finish(&self, forced: &Value) -> Result<Value> {
        self.complete(forced, true, 0)
    }

    fn render_file(&self, path: &Path, options: &FileOptions, extra: Map, convert: bool) -> Result<Value> {
        self.run_file(path, options, extra, convert)
    }
}

/// Points a failure, and the failures that a list or map defers, at the template they came from.
fn located(value: Value, template: &Text) -> Value {
    match value {
        Value::Undefined(error) => Value::Undefined(error.at_any(template.pos())),
        _ if !value.holds().failed => value,
        Value::List(items) => items.iter().map(|item| located(item.clone(), template)).collect(),
        Value::Map(map) => Value::map(map.iter().map(|(key, member)| (key, located(member.clone(), template)))),
        other => other,
    }
}

fn first_failure(value: &Value) -> Option<Value> {
    match value {
        Value::Undefined(_) => Some(value.clone()),
        _ if !value.holds().failed => None,
        Value::Map(map) => map.values().find_map(first_failure),
        other => other.as_list()?.iter().find_map(first_failure),
    }
}

impl Lazy {
    pub(super) fn resolve(self) -> Lazy {
        match &self.value {
            Value::Str(text) if text.is_template() => self.context.render_text(text),
            Value::Vault(vault) => {
                let value = self.context.options().secrets.reveal(vault).map_or_else(Value::Undefined, Value::Str);
                Lazy { value, ..self }
            }
            _ => self,
        }
    }

    pub(super) fn force(self) -> Value {
        self.force_at(0)
    }

    fn force_at(self, depth: usize) -> Value {
        let Lazy { value, context } = self.resolve();
        if !value.has_template() {
            return value;
        } else if let Err(error) = context.enter(depth) {
            return Value::Undefined(error);
        }
        let force = |member: &Value| context.lazy(member.clone()).force_at(depth + 1);
        match &value {
            Value::Map(map) => Value::map(map.iter().map(|(key, member)| (key.to_inert(), force(member)))),
            other => other.as_list().unwrap_or_default().iter().map(force).collect(),
        }
    }

    /// The member of a resolved value, if it has one. It is not resolved itself.
    pub(super) fn member(&self, key: &Value) -> Option<Lazy> {
        let member = match &self.value {
            Value::Scope(scope) => return Some(self.context.within(scope.clone()).lazy(scope.get(key.as_str()?)?)),
            Value::Map(map) => {
                self.context.scope.note_key(map, key);
                map.get_key(key)?.clone()
            }
            Value::List(items) | Value::Tuple(items) => match key.as_str() {
                // The pairs that `groupby` makes have names too.
                Some(name) if matches!(self.value, Value::Tuple(_)) => {
                    items.get(["grouper", "list"].iter().position(|field| *field == name)?)?.clone()
                }
                _ => items.get(position(key, items.len())?)?.clone(),
            },
            Value::Str(text) => {
                let character = text.chars().nth(position(key, text.chars().count())?)?.into();
                self.context.mask().derive([&self.value], &character);
                character
            }
            Value::Time(time) => datetime::time_attribute(time, key.as_str()?)?,
            _ => return None,
        };
        Some(self.context.lazy(member))
    }

    /// `value[key]` of a resolved value, resolved. What is missing is undefined.
    pub(super) fn item(&self, key: &Value) -> Lazy {
        match (&self.value, key) {
            (undefined @ Value::Undefined(_), _) | (_, undefined @ Value::Undefined(_)) => {
                self.context.lazy(undefined.clone())
            }
            _ => self.member(key).map_or_else(|| self.context.lazy(missing(&self.value, key)), Lazy::resolve),
        }
    }
}

pub(super) fn missing(container: &Value, key: &Value) -> Value {
    let message = format!("object of type '{}' has no attribute {key:?}", container.type_name());
    let container = container.clone();
    let keys = move || match container {
        Value::Map(map) => map.names(),
        Value::Scope(scope) => scope.names(),
        _ => Vec::new(),
    };
    Value::Undefined(Error::of_kind(ErrorKind::Undefined, message).suggesting(&key.to_string(), keys))
}
