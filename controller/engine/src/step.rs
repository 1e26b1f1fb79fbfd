//! One item of a task on one host. It is prepared, which asks no host, and then executed.

use hostwright_catalog::{Bound, Module};
use hostwright_common::config::Setting;
use hostwright_lang::{AnsibleVersion, Error, Map, Result, Value, files_read};
use hostwright_playbook::Keyword;
use hostwright_playbook::callee::{self, Callee};
use hostwright_proto::Bridged;
use hostwright_python::Resolved;

use crate::action::Forecast;
use crate::connection::Connection;
use crate::context::Context;
use crate::event::Event;
use crate::gate::Gate;
use crate::hook::Outgoing;
use crate::job::Job;
use crate::preview;
use crate::register::fail_with;
use crate::rehearsal::Treatment;
use crate::request::Request;
use crate::result::{Directive, Performed, Status, Stop, TaskResult};

/// A module with its rendered arguments.
pub(crate) struct Step {
    callee: Callee,
    arguments: Map,
}

enum Route {
    Own(Box<Bound>),
    Bridged(Resolved),
}

pub(crate) enum Prepared {
    Ready(Box<Step>),
    Skipped(Box<TaskResult>),
}

/// Prepares a step, and executes it.
pub(crate) async fn run(context: Result<Context<'_>>) -> TaskResult {
    let mut context = match context {
        Ok(context) => context,
        Err(error) => return Stop::Failed(error).into(),
    };
    let performed = match prepare(&mut context) {
        Ok(Prepared::Ready(step)) => step.execute(&mut context).await,
        Ok(Prepared::Skipped(result)) => Ok(*result),
        Err(error) => Err(error.into()),
    };
    let mut result = performed.unwrap_or_else(TaskResult::from);
    context.mind_gaps(&mut result);
    preview::review(&context, &mut result);
    preview::note_variation(&context, &mut result);
    conclude(&context, Ok(result))
}

/// Prepares a step, and has the hook note the request that it would send.
pub(crate) async fn describe(context: Result<Context<'_>>) -> TaskResult {
    let mut context = match context {
        Ok(context) => context,
        Err(error) => return Stop::Failed(error).into(),
    };
    let performed = match prepare(&mut context) {
        Ok(Prepared::Ready(step)) => step.describe(&context).await,
        Ok(Prepared::Skipped(result)) => Ok(*result),
        Err(error) => Err(error.into()),
    };
    conclude(&context, performed)
}

/// Evaluates `when`, turns the context to the delegate, and renders the arguments.
pub(crate) fn prepare(context: &mut Context) -> Result<Prepared> {
    if let Some(result) = skipped(context)? {
        return Ok(Prepared::Skipped(result.into()));
    }
    context.forget_variation();
    context.follow_delegation()?;
    let (callee, arguments) = context.arguments()?;
    context.treatment = Treatment::of(context, &callee);
    if let Some(result) = context.treatment.instead() {
        return Ok(Prepared::Skipped(result.into()));
    }
    Ok(Prepared::Ready(Box::new(Step { callee, arguments })))
}

/// The result of a task whose `when` does not hold.
pub(crate) fn skipped(context: &Context) -> Result<Option<TaskResult>> {
    let condition = context.first_false(context.task().context.accumulated(Keyword::When))?;
    Ok(condition.map(|condition| {
        let reasons =
            [("skip_reason", "Conditional result was False".into()), ("false_condition", condition.to_inert())];
        TaskResult { status: Status::Skipped, ..TaskResult::of(reasons) }
    }))
}

/// Adds what the keywords say about showing and counting a result.
pub(crate) fn conclude(context: &Context, performed: Performed) -> TaskResult {
    let mut result = performed.unwrap_or_else(TaskResult::from);
    // An item need not have what the whole loop will.
    let failure = context.project_result(&mut result, |result| context.own_variables(result));
    if let Some(error) = failure.filter(|_| context.task().repeat.is_none() && result.unforeseen.is_none()) {
        fail_with(&mut result, error);
    }
    let tolerance = match result.status {
        Status::Failed => Some(Keyword::IgnoreErrors),
        Status::Unreachable => Some(Keyword::IgnoreUnreachable),
        _ => None,
    };
    match tolerance.map(|keyword| context.flag(keyword)) {
        Some(Err(error)) => result = Stop::Failed(error).into(),
        tolerated => result.ignored = matches!(tolerated, Some(Ok(Some(true)))),
    }
    if let Some(cause) = context.job.stop() {
        result = TaskResult::halted(cause);
    }
    context.explain_rehearsed_failure(&result);
    result.no_log |= context.no_log();
    result.hides_values = !result.effects.is_empty() && matches!(context.flag(Keyword::Diff), Ok(Some(false)));
    result.ran_in_preview =
        context.options().check && !result.effects.is_empty() && matches!(context.is_preview(), Ok(false));
    result.delegate.clone_from(&context.delegate);
    if let Some(hook) = &context.job.hook {
        hook.step_ended(context, &mut result);
    }
    result
}

impl Step {
    /// What look-ahead can expect of it.
    pub(crate) fn foresee(&self, context: &Context) -> Option<Forecast> {
        let Callee::Own(module) = self.callee else { return None };
        context.action_of(module).foresee(context, &self.bind(context, module).ok()?)
    }

    /// Masks the secrets among the arguments first, since an error quotes what it refuses.
    fn bind(&self, context: &Context, module: &'static Module) -> Result<Bound> {
        let screen = context.screen();
        context.templar().options().secrets.remember_inline_values();
        for secret in module.secrets_in(&self.arguments) {
            screen.hide(&secret);
        }
        let adjusted = context.action_of(module).adjust(context, &self.arguments);
        let bound = module.bind(adjusted.as_ref().unwrap_or(&self.arguments))?;
        if module.takes_command_line()
            && let Some(line) = self.arguments.get("cmd").and_then(Value::as_str)
        {
            screen.hide_words_of_secrets_in(line);
        }
        Ok(bound)
    }

    /// Ansible's module takes over where it takes arguments that ours refuses.
    fn route(&self, context: &Context) -> Result<Route> {
        let module = match &self.callee {
            Callee::Own(module) => *module,
            Callee::Bridged(resolved) => return Ok(Route::Bridged(resolved.clone())),
        };
        match self.bind(context, module) {
            Ok(bound) => Ok(Route::Own(bound.into())),
            Err(error) => {
                callee::substitute(context.project(), module, &self.arguments)?.map(Route::Bridged).ok_or(error)
            }
        }
    }

    /// Attempts it until it succeeds, `until` holds, or the retries have run out.
    async fn execute(&self, context: &mut Context<'_>) -> Performed {
        let Job { task, heading, host, shared, .. } = context.job;
        if let Some(gate) = &shared.options.gate {
            gate.step_began(context, &self.arguments);
            self.preview_if_unplanned(context, gate.as_ref()).await?;
        }
        if let Some(refused) = preview::refusal(context) {
            return Ok(refused);
        }
        let until = task.context.accumulated(Keyword::Until);
        let retries = context.retry_count()?;
        let mut attempt = 0;
        let result = loop {
            attempt += 1;
            let mut result = self.attempt_in_time(context).await?;
            if let Some(cause) = context.job.stop() {
                return Err(cause.into());
            }
            preview::settle(context, &mut result);
            context.treatment.admit_unknown(&mut result);
            context.hide_diffs_of_secrets(&self.arguments, &mut result);
            if retries > 0 {
                result.values.insert("attempts", Value::Int(attempt.into()));
            }
            judge(context, &mut result);
            context.record_judgement(&mut result).await;
            let is_done = match until.as_slice() {
                _ if retries == 0 => true,
                [] => result.status != Status::Failed,
                // A preview would get the same answer each time.
                _ if context.is_foreseen() && result.is_unseen() => true,
                conditions => holds_after(context, &result, conditions)?,
            };
            if is_done {
                break result;
            }
            if attempt > retries {
                result.values.insert("attempts", Value::Int(retries.into()));
                // `failed_when` has the last word, though before 2.22 the result still says that it failed.
                if result.values.get("failed_when_result").and_then(Value::as_bool) != Some(false) {
                    result.status = Status::Failed;
                } else if context.version() < AnsibleVersion::V2_22 {
                    result.values.insert("failed", true);
                }
                break result;
            }
            // The next attempt's assertions and template files see what this one registered.
            context.scope = context.scope_with(context.own_variables(&result));
            shared.reporter.report(&Event::Retrying { heading, host, left: retries + 1 - attempt });
            tokio::time::sleep(context.delay()?).await;
        };
        self.complete(context, result)
    }

    /// A job, or Ansible's code, cannot ask before it changes something. So it runs only if it will not, or may.
    async fn preview_if_unplanned(&self, context: &mut Context<'_>, gate: &dyn Gate) -> Result<()> {
        if !gate.asks_first() || context.is_preview()? {
            return Ok(());
        }
        let cannot_ask = context.is_async()? || matches!(self.route(context), Ok(Route::Bridged(_)));
        if !cannot_ask || gate.shows_step(context) {
            return Ok(());
        }
        context.only_previews = true;
        let previewed = self.attempt_in_time(context).await;
        context.only_previews = false;
        let previewed = previewed.unwrap_or_else(TaskResult::from);
        // After a failed preview, nothing says what the real thing would do.
        if previewed.foretells_change() || previewed.status == Status::Failed {
            gate.refuse_step(context, &previewed.effects);
        }
        context.job.stop().map_or(Ok(()), Err)
    }

    async fn attempt_in_time(&self, context: &Context<'_>) -> Performed {
        let Some(limit) = context.timeout()? else { return self.attempt(context).await };
        tokio::time::timeout(limit, self.attempt(context)).await.unwrap_or_else(|_| {
            let mut result =
                TaskResult::failure(format!("Task failed: Timed out after {} second(s).", limit.as_secs()));
            result.values.insert("timedout", Value::map([("period", Value::Int(limit.as_secs().into()))]));
            Ok(result)
        })
    }

    async fn attempt(&self, context: &Context<'_>) -> Performed {
        match self.route(context) {
            Ok(Route::Own(bound)) => {
                check_async(context, bound.module)?;
                tracing::debug!(module = %bound.module.name(), on = %context.target(), "executing");
                context.action_of(bound.module).execute(context, &bound).await
            }
            Ok(Route::Bridged(resolved)) => self.run_bridged(context, &resolved).await,
            // As a result and not a stop, such a mistake is open to `failed_when` and `until`.
            Err(error) => Ok(Stop::Failed(error).into()),
        }
    }

    async fn run_bridged(&self, context: &Context<'_>, resolved: &Resolved) -> Performed {
        let bridging = context.job.actions.bridging.ok_or_else(|| Error::new("this run has no bridge to Ansible"))?;
        context.templar().options().secrets.remember_inline_values();
        let action_file = resolved.action.as_ref().map(|(_, file)| file);
        resolved.module_file.iter().chain(action_file).for_each(|file| files_read::note(file.as_ref()));
        tracing::debug!(module = %resolved.name(), on = %context.target(), "bridging");
        let is_verbose = context.config().number(Setting::Verbosity) > Some(0);
        if is_verbose && context.project().python.is_news(&format!("{} {}", context.task().pos, resolved.name())) {
            context.notice(&format!("bridged: {}", resolved.title()));
        }
        bridging(context, resolved, &self.arguments).await
    }

    async fn describe(&self, context: &Context<'_>) -> Performed {
        let request = match self.route(context) {
            Ok(Route::Own(bound)) => {
                check_async(context, bound.module)?;
                context.action_of(bound.module).prepare(context, &bound)?
            }
            Ok(Route::Bridged(resolved)) => {
                Some(Request::plain(Bridged { name: resolved.name().into(), ..Bridged::default() }.into_task()))
            }
            Err(error) => return self.complete(context, Stop::Failed(error).into()),
        };
        let mut result = TaskResult::default();
        if let (Some(Request { task, offer }), Some(hook)) = (request, &context.job.hook) {
            let (connection, run) = (Connection::of(context)?, context.request(task)?);
            let outgoing = Outgoing { context, connection: &connection, run: &run, offer: &offer };
            result.notes.push(hook.note_prepared(outgoing).await?);
        }
        self.complete(context, result)
    }

    /// Applies `notify` and `delegate_facts`.
    fn complete(&self, context: &Context, mut result: TaskResult) -> Performed {
        if let Some(notify) = context.keyword(Keyword::Notify)? {
            result.notify = notify.one_or_many().to_vec();
        }
        if context.delegate.is_some() && context.flag(Keyword::DelegateFacts)?.unwrap_or(false) {
            for directive in &mut result.directives {
                if let Directive::Learn(host, _) = directive {
                    host.clone_from(&context.delegate);
                }
            }
        }
        Ok(result)
    }
}

fn check_async(context: &Context, module: &Module) -> Result<()> {
    if module.spec.never_async && context.async_seconds()?.is_some() {
        return Err(Error::new(format!("{} cannot be `async`", module.short_name())));
    }
    Ok(())
}

/// Applies `changed_when`, then `failed_when`.
fn judge(context: &Context, result: &mut TaskResult) {
    let is_recent = context.version() >= AnsibleVersion::V2_22;
    for keyword in [Keyword::ChangedWhen, Keyword::FailedWhen] {
        let conditions = context.task().context.accumulated(keyword);
        if conditions.is_empty() || result.is_skipped() || result.values.contains_key("timedout") {
            continue;
        }
        match holds_after(context, result, &conditions) {
            Ok(changed) if keyword == Keyword::ChangedWhen => {
                result.changed = changed;
                result.values.extend(is_recent.then_some(("changed_when_result", changed)));
            }
            Ok(failed) => {
                if failed {
                    result.status = Status::Failed;
                } else {
                    if is_recent && result.status == Status::Failed {
                        result.values.insert("failed_when_suppressed_exception", "(traceback unavailable)");
                    }
                    (result.status, result.error) = (Status::Ok, None);
                }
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
fn holds_after(context: &Context, result: &TaskResult, conditions: &[&Value]) -> Result<bool> {
    let mut learnt = context.learnt.clone();
    for directive in &result.directives {
        if let Directive::Learn(_, update) = directive {
            learnt.apply(update, context.project());
        }
    }
    let mut locals = context.loop_vars.clone();
    locals.extend(context.own_variables(result));
    Ok(Context::new(context.job, &learnt, locals)?.first_false(conditions.iter().copied())?.is_none())
}
