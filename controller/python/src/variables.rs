//! Answers a plugin's questions about its task's variables.

use std::sync::Arc;

use hostwright_lang::mask::Mask;
use hostwright_lang::plugin::PluginContext;
use hostwright_lang::{Error, Map, Result, Scope, Templar, Value};

/// The variables of an action's task.
pub struct InScope<'a> {
    pub templar: &'a Templar,
    /// With these on top, which the plugin has set.
    pub scope_with: &'a (dyn Fn(Map) -> Arc<dyn Scope> + Sync),
}

enum Source<'a> {
    Template(&'a dyn PluginContext),
    Task(InScope<'a>),
}

/// What a plugin may read, and what it has.
pub struct Reading<'a> {
    source: Source<'a>,
    pub read: Vec<Value>,
}

impl<'a> Reading<'a> {
    pub(crate) fn of_template(context: &'a dyn PluginContext) -> Self {
        Self { source: Source::Template(context), read: Vec::new() }
    }

    pub fn of_task(task: InScope<'a>) -> Self {
        Self { source: Source::Task(task), read: Vec::new() }
    }

    /// `None` if the question is about something else.
    pub fn answer(&mut self, question: &Value) -> Option<Value> {
        let text = |name| question.get(name).and_then(Value::as_str);
        let (host, name) = (text("host"), text("name").unwrap_or_default());
        Some(match text("kind")? {
            "variable" => {
                let own = question.get("own").and_then(Value::as_map).cloned().unwrap_or_default();
                let renders = question.get("renders").is_some_and(Value::is_truthy);
                let value = self.variable(host, name, renders.then_some(own));
                // A copy of all variables has the connection's passwords too. They would make every result a secret.
                let is_copied_login = !renders && name.starts_with("ansible_") && name.contains("_pass");
                self.read.extend(value.clone().filter(|_| !is_copied_login));
                Value::list(value)
            }
            "has_variable" => self.with_scope(host, |scope| scope.get(name)).flatten().is_some().into(),
            "is_fact" => (self.with_scope(host, |scope| scope.is_fact(name)) == Some(true)).into(),
            "variable_names" => Value::list(self.with_scope(host, |scope| scope.names()).unwrap_or_default()),
            "has_host" => self.scope_of(name).is_some().into(),
            "host_names" => Value::list(self.all_hosts().map(|hosts| hosts.names()).unwrap_or_default()),
            _ => return None,
        })
    }

    /// What the plugin makes of a secret that it has read is one too.
    pub(crate) fn pass_secrecy_on(&self, mask: &Mask, result: &Result<Value>) {
        match result {
            Ok(value) => {
                mask.derive(&self.read, value);
                mask.derive_keys(&self.read, value);
            }
            Err(error) => mask.derive_from_error(&self.read, error),
        }
    }

    /// Rendered, if `own` is given and that can be done. Otherwise as it is written.
    fn variable(&self, host: Option<&str>, name: &str, own: Option<Map>) -> Option<Value> {
        let written = self.with_scope(host, |scope| scope.get(name))??;
        match own.map(|own| self.render(host, name, &written, own)) {
            Some(Ok(Value::Omit)) => None,
            Some(Ok(rendered)) => Some(rendered),
            _ if matches!(written, Value::Undefined(_) | Value::Scope(_) | Value::Omit) => None,
            _ => Some(written),
        }
    }

    fn render(&self, host: Option<&str>, name: &str, written: &Value, own: Map) -> Result<Value> {
        let other = host.and_then(|host| self.scope_of(host));
        match (&self.source, other) {
            (Source::Task(task), None) => task.templar.render(written, &(task.scope_with)(own)),
            _ if !own.is_empty() && written.has_template() => Err(Error::new("it may read what the plugin has set")),
            (Source::Task(task), Some(other)) => task.templar.render(written, &other),
            (Source::Template(context), None) => context.finish(&context.variable(name)),
            (Source::Template(context), Some(other)) => {
                context.finish(&context.item(&Value::Scope(other), &name.into()))
            }
        }
    }

    fn with_scope<T>(&self, host: Option<&str>, read: impl FnOnce(&dyn Scope) -> T) -> Option<T> {
        Some(match (host, &self.source) {
            (Some(host), _) => read(&*self.scope_of(host)?),
            (None, Source::Template(context)) => read(context.scope()),
            (None, Source::Task(task)) => read(&*(task.scope_with)(Map::new())),
        })
    }

    fn all_hosts(&self) -> Option<Arc<dyn Scope>> {
        as_scope(self.with_scope(None, |scope| scope.get("hostvars"))??)
    }

    fn scope_of(&self, host: &str) -> Option<Arc<dyn Scope>> {
        as_scope(self.all_hosts()?.get(host)?)
    }
}

fn as_scope(value: Value) -> Option<Arc<dyn Scope>> {
    if let Value::Scope(scope) = value { Some(scope) } else { None }
}
