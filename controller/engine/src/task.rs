//! Takes a job through its steps: one, or one for each item of its loop.

use std::time::Duration;

use hostwright_common::config::Setting;
use hostwright_lang::Map;
use hostwright_playbook::Keyword;
use tracing::Instrument;

use crate::context::Context;
use crate::event::Event;
use crate::iteration::Iteration;
use crate::job::Job;
use crate::result::TaskResult;
use crate::{preview, step};

/// Executes the task, and reports as it goes.
pub(crate) fn run(job: Job) -> impl Future<Output = TaskResult> {
    let task = tracing::info_span!("task", name = %job.heading.title);
    let host = tracing::info_span!(parent: &task, "host", name = %job.host);
    let work = async move {
        let Job { shared, heading, host, .. } = &job;
        shared.reporter.report(&Event::Working { heading, host });
        let result = hostwright_python::as_one_job(plugin_patience(&job), run_steps(&job)).await;
        tracing::debug!(status = ?result.status, changed = result.changed, "finished");
        shared.reporter.report(&Event::Finished { heading, host, result: &result });
        result
    };
    work.instrument(host)
}

/// The task's `timeout`. It also stops a bridged plugin that hangs in a template, which no timer can interrupt.
fn plugin_patience(job: &Job) -> Option<Duration> {
    let is_set = job.task.context.has(Keyword::Timeout);
    if !is_set && job.world.project.config.number(Setting::TaskTimeout) <= Some(0) {
        return None;
    }
    Context::new(job, &job.world.host(&job.host), Map::new()).ok()?.timeout().ok()?
}

async fn run_steps(job: &Job) -> TaskResult {
    let Job { shared, heading, host, .. } = job;
    if let Some(cause) = job.stop() {
        return TaskResult::halted(cause);
    }
    let learnt = job.world.host(host);
    if job.is_unreached
        && let Ok(context) = Context::new(job, &learnt, Map::new())
    {
        return preview::unreached(&context);
    }
    let Some(repeat) = &job.task.repeat else { return step::run(Context::new(job, &learnt, Map::new())).await };
    let mut iteration = match Iteration::begin(job, &learnt, repeat) {
        Ok(iteration) => iteration,
        Err(result) => return *result,
    };
    while iteration.has_next() {
        if let Some(pause) = iteration.pause() {
            tokio::time::sleep(pause).await;
        }
        let result = step::run(iteration.context()).await;
        if result.halts {
            return result;
        }
        iteration
            .record(result, &|label, result| shared.reporter.report(&Event::Item { heading, host, label, result }));
    }
    iteration.summary()
}

/// Prepares the task for the run's hook. Nothing is sent or shown.
pub(crate) async fn prepare(job: &Job) -> TaskResult {
    let learnt = job.world.host(&job.host);
    let Some(repeat) = &job.task.repeat else { return step::describe(Context::new(job, &learnt, Map::new())).await };
    let mut iteration = match Iteration::begin(job, &learnt, repeat) {
        Ok(iteration) => iteration,
        Err(result) => return *result,
    };
    while iteration.has_next() {
        let result = step::describe(iteration.context()).await;
        iteration.record(result, &|_, _| {});
    }
    iteration.summary()
}
