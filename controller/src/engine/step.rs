//! One item of a task on one host: its conditions, keywords, arguments and retries.

use std::sync::Arc;
use std::time::Duration;

use hostwright_inventory::Name;
use hostwright_lang::{Error, Map, Result, Scope, Templar, Value};

use super::{Effect, Job, Status, Stop, TaskResult};
use crate::catalog::{self, Module, Unknown};
use crate::config::{Config, Setting};
use crate::playbook::{Action, Arguments, Keyword, parse_arguments};
use crate::report::Event;
use crate::vars::{Dependence, HostVars, Reads, Variables};

const DEFAULT_RETRIES: u64 = 3;
const DEFAULT_DELAY: Duration = Duration::from_secs(5);

pub(crate) struct Step<'a> {
    pub(crate) job: &'a Job,
    pub(crate) learnt: &'a HostVars,
    pub(crate) loop_vars: Map,
    /// Its place in the loop, from 0.
    pub(super) item: usize,
    /// Without the stand-ins for connection variables that `scope` has.
    pub(super) variables: Variables,
    pub(crate) scope: Arc<dyn Scope>,
    pub(crate) delegate: Option<Name>,
    /// In a run that pins: what `scope` has been asked for. The connection's variables do not count.
    reads: Option<Arc<Reads>>,
}

impl<'a> Step<'a> {
    pub(super) fn new(job: &'a Job, learnt: &'a HostVars, loop_vars: Map) -> Result<Self> {
        let variables =
            Variables::for_task(&job.world, (&job.host, learnt), &job.play, &job.task)?.with(loop_vars.clone());
        let is_noted = job.shared.options.pinning.is_some() && job.scout.is_none();
        let reads = is_noted.then(|| Arc::new(Reads::new(job.host.clone(), job.guard.clone())));
        let scope = super::connection::with_stand_ins(variables.clone(), job);
        let scope = scope.telling(reads.as_ref(), (&job.host, learnt)).into_scope();
        Ok(Self { job, learnt, loop_vars, item: 0, variables, scope, delegate: None, reads })
    }

    /// What the host has decided about the step so far. Only a run that pins knows it.
    pub(crate) fn dependence(&self) -> Dependence {
        self.reads.as_ref().map(|reads| reads.dependence()).unwrap_or_default()
    }

    /// The host that the step runs on.
    pub(crate) fn target(&self) -> &Name {
        self.delegate.as_ref().unwrap_or(&self.job.host)
    }

    /// For an action that also needs another host.
    pub(crate) fn delegated_to(&self, host: &Name) -> Self {
        let (loop_vars, variables, scope) = (self.loop_vars.clone(), self.variables.clone(), self.scope.clone());
        Self { loop_vars, variables, scope, delegate: Some(host.clone()), reads: self.reads.clone(), ..*self }
    }

    pub(super) async fn run(mut self) -> TaskResult {
        let outcome = match self.skipped() {
            Ok(Some(skipped)) => Ok(skipped),
            Ok(None) => self.attempt_until_done().await,
            Err(error) => Err(error.into()),
        };
        self.conclude(outcome)
    }

    /// The result of a task whose `when` does not hold.
    pub(super) fn skipped(&self) -> Result<Option<TaskResult>> {
        let condition = self.first_false(self.job.task.context.accumulated(Keyword::When))?;
        Ok(condition.map(|condition| {
            let reasons =
                [("skip_reason", "Conditional result was False".into()), ("false_condition", condition.to_inert())];
            TaskResult { status: Status::Skipped, ..TaskResult::of(reasons) }
        }))
    }

    /// Adds what the keywords say about showing and counting a result.
    pub(super) fn conclude(&self, outcome: std::result::Result<TaskResult, Stop>) -> TaskResult {
        let mut result = outcome.unwrap_or_else(TaskResult::from);
        let tolerance = match result.status {
            Status::Failed => Some(Keyword::IgnoreErrors),
            Status::Unreachable => Some(Keyword::IgnoreUnreachable),
            _ => None,
        };
        match tolerance.map(|keyword| self.flag(keyword)) {
            Some(Err(error)) => result = Stop::Failed(error).into(),
            tolerated => result.ignored = matches!(tolerated, Some(Ok(Some(true)))),
        }
        result.no_log = self.no_log();
        result.delegate.clone_from(&self.delegate);
        if self.job.scout.is_none() {
            crate::pinning::annotate(self, &mut result);
        }
        result
    }

    /// In doubt, hide.
    pub(crate) fn no_log(&self) -> bool {
        self.flag(Keyword::NoLog).map_or(true, |hidden| hidden.unwrap_or_else(|| self.config().flag(Setting::NoLog)))
    }

    async fn attempt_until_done(&mut self) -> std::result::Result<TaskResult, Stop> {
        self.delegate = self.text(Keyword::DelegateTo)?.map(|name| self.delegate_named(&name));
        if let Some(delegate) = &self.delegate {
            self.variables = self.variables.clone().over(super::connection::stand_ins_of_delegate(self, delegate)?);
            self.scope = self.scope_with(Map::new());
        }
        let (module, arguments) = self.call()?;
        let until = self.job.task.context.accumulated(Keyword::Until);
        let retries = self.retry_count()?;
        let mut attempt = 0;
        let mut result = loop {
            attempt += 1;
            let mut result = self.attempt(module, &arguments).await?;
            if self.job.only_renders {
                break result;
            }
            if retries > 0 {
                result.values.insert("attempts", Value::Int(attempt.into()));
            }
            self.judge(&mut result);
            let is_done = match until.as_slice() {
                _ if retries == 0 => true,
                [] => result.status != Status::Failed,
                _ => self.holds_after(&result, until.iter().copied())?,
            };
            if is_done {
                break result;
            }
            if attempt > retries {
                result.values.insert("attempts", Value::Int(retries.into()));
                // `failed_when` has the last word, though the result still says that it failed.
                match result.values.get("failed_when_result").and_then(Value::as_bool) {
                    Some(false) => drop(result.values.insert("failed", true)),
                    _ => result.status = Status::Failed,
                }
                break result;
            }
            // The next attempt's assertions and template files see what this one registered.
            self.scope =
                self.scope_with(self.job.task.register.iter().map(|name| (&**name, result.to_registered())).collect());
            let Job { heading, host, shared, .. } = self.job;
            shared.reporter.report(&Event::Retrying { heading, host, left: retries + 1 - attempt });
            let delay = self.keyword(Keyword::Delay)?.map(|delay| seconds(&delay, "delay")).transpose()?;
            tokio::time::sleep(delay.unwrap_or(DEFAULT_DELAY)).await;
        };

        let state = arguments.get("state").and_then(Value::as_str);
        result.removes = matches!(state, Some("absent" | "removed" | "absent_from_fstab"));
        if let Some(notify) = self.keyword(Keyword::Notify)? {
            result.notify = notify.one_or_many().to_vec();
        }
        if self.delegate.is_some() && self.flag(Keyword::DelegateFacts)?.unwrap_or(false) {
            for effect in &mut result.effects {
                if let Effect::Learn(host, _) = effect {
                    host.clone_from(&self.delegate);
                }
            }
        }
        Ok(result)
    }

    fn retry_count(&self) -> Result<u64> {
        let has_until = !self.job.task.context.accumulated(Keyword::Until).is_empty();
        Ok(self.number(Keyword::Retries)?.or(has_until.then_some(DEFAULT_RETRIES)).unwrap_or(0))
    }

    /// How often it may be tried again, and after how long.
    pub(crate) fn retries(&self) -> Result<(u64, Duration)> {
        let delay = self.keyword(Keyword::Delay)?.map(|delay| seconds(&delay, "delay")).transpose()?;
        let count = self.retry_count()?;
        Ok((count, if count == 0 { Duration::ZERO } else { delay.unwrap_or(DEFAULT_DELAY) }))
    }

    async fn attempt(&self, module: &'static Module, arguments: &Map) -> std::result::Result<TaskResult, Stop> {
        let action = crate::actions::perform(self, module, arguments);
        let Some(limit) = self.timeout()? else { return action.await };
        tokio::time::timeout(limit, action).await.unwrap_or_else(|_| {
            let mut result =
                TaskResult::failure(format!("Task failed: Timed out after {} second(s).", limit.as_secs()));
            result.values.insert("timedout", Value::map([("period", Value::Int(limit.as_secs().into()))]));
            Ok(result)
        })
    }

    /// Applies `changed_when`, then `failed_when`.
    fn judge(&self, result: &mut TaskResult) {
        for keyword in [Keyword::ChangedWhen, Keyword::FailedWhen] {
            let conditions = self.job.task.context.accumulated(keyword);
            if conditions.is_empty() || result.is_skipped() || result.values.contains_key("timedout") {
                continue;
            }
            match self.holds_after(result, conditions) {
                Ok(changed) if keyword == Keyword::ChangedWhen => result.changed = changed,
                Ok(failed) => {
                    result.status = if failed { Status::Failed } else { Status::Ok };
                    result.error.take_if(|_| !failed);
                    result.values.insert("failed_when_result", failed);
                }
                Err(error) => {
                    result.values.insert(format!("{}_result", keyword.name()), error.message());
                    (result.status, result.error) = (Status::Failed, Some(error));
                    return;
                }
            }
        }
    }

    /// Evaluates conditions that may read the task's own result and facts.
    fn holds_after<'v>(&self, result: &TaskResult, conditions: impl IntoIterator<Item = &'v Value>) -> Result<bool> {
        let mut learnt = self.learnt.clone();
        for effect in &result.effects {
            if let Effect::Learn(_, update) = effect {
                learnt.apply(update, &self.job.world.project);
            }
        }
        let mut locals = self.loop_vars.clone();
        locals.extend(self.job.task.register.as_deref().map(|name| (name, result.to_registered())));
        Ok(Step::new(self.job, &learnt, locals)?.first_false(conditions)?.is_none())
    }

    pub(crate) fn first_false<'v>(&self, conditions: impl IntoIterator<Item = &'v Value>) -> Result<Option<&'v Value>> {
        for condition in conditions {
            if !self.templar().condition(condition, &self.scope)? {
                return Ok(Some(condition));
            }
        }
        Ok(None)
    }

    /// A delegate may also be named by its address.
    fn delegate_named(&self, name: &str) -> Name {
        let inventory = self.job.world.inventory();
        let has_address =
            |host: &&Name| inventory.inline_host_var(host, "ansible_host").and_then(Value::as_str) == Some(name);
        inventory
            .find_host(name)
            .or_else(|| inventory.host_names().find(has_address).cloned())
            .unwrap_or_else(|| name.into())
    }

    /// The module and its rendered arguments.
    pub(crate) fn call(&self) -> Result<(&'static Module, Map)> {
        let task = &self.job.task;
        let (module, inline) = match &task.action {
            Action::Module(module) => (*module, None),
            Action::Unsupported(error) => return Err(error.clone()),
            Action::Templated(name, text) => {
                let module = find_module(&self.render(name)?.to_string())?;
                (module, text.as_ref().map(|text| parse_arguments(text, module)).transpose()?)
            }
        };
        let mut arguments = self.module_defaults(module)?;
        for Arguments { named, mappings } in [&task.arguments].into_iter().chain(&inline) {
            for mapping in mappings {
                match self.render(mapping)? {
                    Value::Map(more) => arguments.extend(Arc::unwrap_or_clone(more)),
                    Value::Omit | Value::Null => {}
                    Value::Str(text) if text.is_empty() => {}
                    other => {
                        return Err(Error::new(format!(
                            "the arguments must be a mapping, not a {}",
                            other.type_name()
                        )));
                    }
                }
            }
            for (name, value) in named {
                let is_evaluated_later = name.as_str().is_some_and(|name| crate::actions::takes_raw(module, name));
                let value = if is_evaluated_later { value.clone() } else { self.render(value)? };
                // `omit` also takes back what `module_defaults` gave.
                match (self.render(name)?, value) {
                    (name, Value::Omit) => drop(arguments.remove(&name.to_string())),
                    (name, value) => drop(arguments.insert(name, value)),
                }
            }
        }
        Ok((module, arguments))
    }

    /// The nearest `module_defaults` entry for a module, rendered.
    pub(crate) fn module_defaults(&self, module: &Module) -> Result<Map> {
        let mut defaults = match module.short_name() {
            // It also takes those of the module that does its work.
            "service" => self.module_defaults(catalog::builtin("systemd"))?,
            _ => self.innermost_defaults(&|name| module.is_in_group(name))?,
        };
        defaults.extend(
            self.innermost_defaults(&|name| catalog::find(name).is_some_and(|found| std::ptr::eq(found, module)))?,
        );
        Ok(defaults)
    }

    fn innermost_defaults(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<Map> {
        for level in self.job.task.context.accumulated(Keyword::ModuleDefaults).into_iter().rev() {
            let level = if level.as_map().is_some() { level.clone() } else { self.render(level)? };
            if let Some((_, defaults)) =
                level.as_map().and_then(|all| all.iter().find(|(name, _)| is_wanted(&name.to_string())))
            {
                return Ok(self.render(defaults)?.as_map().cloned().unwrap_or_default());
            }
        }
        Ok(Map::new())
    }

    pub(crate) fn templar(&self) -> &Templar {
        &self.job.world.project.templar
    }

    pub(crate) fn config(&self) -> &Config {
        &self.job.world.project.config
    }

    pub(crate) fn render(&self, value: &Value) -> Result<Value> {
        self.templar().render(value, &self.scope)
    }

    pub(crate) fn scope_with(&self, vars: Map) -> Arc<dyn Scope> {
        let variables = super::connection::with_stand_ins(self.variables.clone(), self.job).with(vars);
        variables.telling(self.reads.as_ref(), (&self.job.host, self.learnt)).into_scope()
    }

    pub(crate) fn keyword(&self, keyword: Keyword) -> Result<Option<Value>> {
        self.job.task.context.evaluate(keyword, self.templar(), &self.scope)
    }

    pub(crate) fn flag(&self, keyword: Keyword) -> Result<Option<bool>> {
        self.keyword(keyword)?.map(|value| keyword.to_flag(&value)).transpose()
    }

    pub(crate) fn number(&self, keyword: Keyword) -> Result<Option<u64>> {
        self.keyword(keyword)?.map(|value| keyword.to_number(&value)).transpose()
    }

    pub(crate) fn text(&self, keyword: Keyword) -> Result<Option<String>> {
        Ok(self.keyword(keyword)?.map(|value| value.to_string()).filter(|text| !text.is_empty()))
    }

    pub(crate) fn timeout(&self) -> Result<Option<Duration>> {
        let seconds = self.number(Keyword::Timeout)?.or(self.config().number(Setting::TaskTimeout));
        Ok(seconds.filter(|seconds| *seconds > 0).map(Duration::from_secs))
    }
}

pub(crate) fn find_module(name: &str) -> Result<&'static Module> {
    catalog::find(name).ok_or_else(|| match catalog::explain_unknown(name) {
        Unknown::Misspelt(error) | Unknown::Unsupported(error) => error,
    })
}

pub(super) fn seconds(value: &Value, keyword: &str) -> Result<Duration> {
    let parsed = value
        .to_string()
        .trim()
        .parse::<f64>()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
    parsed.ok_or_else(|| Error::new(format!("`{keyword}` must be a number of seconds, not {}", value.repr())))
}
