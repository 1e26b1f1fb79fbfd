//! Makes variables of a task's result: those of `register`, and `_task`.

use hostwright_lang::{AnsibleVersion, Error, ErrorKind, List, Map, Value};
use hostwright_playbook::vars::Update;
use hostwright_playbook::{Register, Task};

use crate::context::Context;
use crate::result::{Status, TaskResult};

const OWN_TASK: &str = "_task";

impl Context<'_> {
    /// A result as a variable.
    pub fn registered(&self, result: &TaskResult) -> Map {
        result.to_registered(self.version())
    }

    /// What the task's own conditions, and its next attempt, see of a step's result.
    pub(crate) fn own_variables(&self, result: &TaskResult) -> Map {
        let task = self.task();
        if task.register.is_none() && !task.reads_own_result {
            return Map::new();
        }
        let latest = Value::from(self.registered(result));
        let earlier = self.loop_vars.get(OWN_TASK).and_then(|task| task.get("loop_result"));
        let Some(earlier) = earlier else { return self.variables_of(&latest, None, &latest) };
        let mut item = self.registered(result);
        item.extend(self.loop_vars.iter().filter(|(name, _)| name.as_str() != Some(OWN_TASK)));
        let item = Value::from(item);
        self.variables_of(&item, Some(&loop_after(earlier, &item)), &item)
    }

    /// The same for a loop that is over.
    pub(crate) fn variables_of_loop(&self, whole: &TaskResult, last_item: &Value) -> Map {
        let whole = self.registered(whole).into();
        self.variables_of(last_item, Some(&whole), &whole)
    }

    fn variables_of(&self, latest: &Value, of_loop: Option<&Value>, whole: &Value) -> Map {
        let mut variables = match &self.task().register {
            Some(Register::Name(name)) => Map::from_iter([(name, whole)]),
            Some(Register::Projections(projections)) => projections.clone(),
            None => Map::new(),
        };
        if self.task().reads_own_result {
            variables.extend([own_task(Some(latest), of_loop, Some(whole))]);
        }
        variables
    }

    /// Works out the variables of a `register` that is a mapping. One that cannot be is undefined, and gives the error.
    pub(crate) fn project_result(
        &self,
        result: &mut TaskResult,
        own: impl FnOnce(&TaskResult) -> Map,
    ) -> Option<Error> {
        let Some(Register::Projections(projections)) = &self.task().register else { return None };
        let (scope, mut failure) = (self.scope_with(own(result)), None);
        for (name, template) in projections {
            let value = self.templar().render(template, &scope).unwrap_or_else(|error| {
                let cause = format!("'{name}' is undefined, since its expression in `register` failed: {error}");
                failure.get_or_insert(error.context(format!("cannot register '{name}'")));
                Value::Undefined(Error::of_kind(ErrorKind::Undefined, cause))
            });
            result.projected.insert(name, value);
        }
        failure
    }
}

/// What `register` sets, if the task has that keyword.
pub(crate) fn updates(task: &Task, result: &TaskResult, version: AnsibleVersion) -> Vec<Update> {
    let variables = match &task.register {
        Some(Register::Name(name)) => Map::from_iter([(name, result.to_registered(version))]),
        Some(Register::Projections(_)) => result.projected.clone(),
        None => return Vec::new(),
    };
    let unforeseen =
        result.unforeseen.clone().map(|value| Update::Unforeseen { names: task.registered_names(), value });
    [Update::Set(variables.into())].into_iter().chain(unforeseen).collect()
}

/// The keyword's value, as `ansible_failed_task` has it.
pub(crate) fn as_written(task: &Task, version: AnsibleVersion) -> Value {
    let expression =
        |template: &Value| template.to_string().trim_start_matches("{{ ").trim_end_matches(" }}").to_owned();
    match &task.register {
        Some(Register::Name(name)) if version < AnsibleVersion::V2_22 => name.into(),
        Some(Register::Name(name)) => Value::map([(name, "_task.polymorphic_result")]),
        Some(Register::Projections(all)) => Value::map(all.iter().map(|(name, template)| (name, expression(template)))),
        None => Value::Null,
    }
}

/// For a condition or an expression that cannot be evaluated. The task's values stay.
pub(crate) fn fail_with(result: &mut TaskResult, error: Error) {
    if !matches!(result.status, Status::Unreachable) {
        result.status = Status::Failed;
        result.error.get_or_insert(error);
    }
}

/// What a loop's next item sees.
pub(crate) fn before_item(so_far: &Value) -> (&'static str, Value) {
    let latest = so_far.get("results").and_then(|results| results.as_sequence()?.last());
    own_task(latest, Some(so_far), latest)
}

fn own_task(latest: Option<&Value>, of_loop: Option<&Value>, whole: Option<&Value>) -> (&'static str, Value) {
    let parts = [("result", latest), ("loop_result", of_loop), ("polymorphic_result", whole)];
    (OWN_TASK, Value::map(parts.into_iter().filter_map(|(name, part)| Some((name, part?)))))
}

/// `_task.loop_result` before the first item.
pub(crate) fn loop_at_start() -> Value {
    Value::map([("changed", false.into()), ("failed", false.into()), ("results", Value::from(List::default()))])
}

/// The same after one more.
pub(crate) fn loop_after(so_far: &Value, item: &Value) -> Value {
    let any = |flag| Value::from([so_far, item].iter().any(|result| result.get(flag).is_some_and(Value::is_truthy)));
    let earlier = so_far.get("results").and_then(Value::as_sequence).cloned().unwrap_or_default();
    let results = earlier.concat(&vec![item.clone()].into());
    Value::map([("changed", any("changed")), ("failed", any("failed")), ("results", results.into())])
}
