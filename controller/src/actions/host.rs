//! Sends a typed task to its host's agent, and turns the outcome into a result.

use std::collections::BTreeMap;
use std::sync::Arc;

use hostwright_lang::{Error, Map, Result, Value};
use hostwright_proto::{self as proto, request, task};

use super::{Performed, background};
use crate::catalog;
use crate::config::Setting;
use crate::engine::{Connection, Effect, Status, Step, Stop, TaskResult};
use crate::pinning::{self, Note};
use crate::playbook::Keyword;
use crate::report::Event;
pub(super) use crate::transport::Offer;
use crate::transport::{Answer, Call};
use crate::vars::Update;

/// How long after our own timer the agent's fires. Its own is for when the controller has gone.
const DEADLINE_MARGIN_MS: u64 = 1000;

/// Runs a module on behalf of another, with its own `module_defaults`.
pub(super) async fn run_as(step: &Step<'_>, name: &str, arguments: Map) -> Performed {
    let module = crate::engine::find_module(name)?;
    let mut all = step.module_defaults(module)?;
    all.extend(arguments);
    run(step, module.bind(&all)?.task()?, &Offer::new()).await
}

/// Unlike `setup`, it counts for `gathering = smart`.
pub(super) async fn gather_facts(step: &Step<'_>, arguments: Map) -> Performed {
    let mut result = run_as(step, "setup", arguments).await?;
    for effect in &mut result.effects {
        if let Effect::Learn(_, Update::Facts(facts)) = effect {
            Arc::make_mut(facts).insert(crate::vars::GATHERED, true);
        }
    }
    Ok(result)
}

pub(super) async fn run(step: &Step<'_>, task: proto::Task, offer: &Offer) -> Performed {
    run_over(step, &Connection::of(step)?, task, offer).await
}

pub(super) async fn run_over(
    step: &Step<'_>,
    connection: &Connection<'_>,
    mut task: proto::Task,
    offer: &Offer,
) -> Performed {
    if let Some(task::Module::Shell(shell @ proto::Shell { executable: None, .. })) = &mut task.module {
        shell.executable = connection.shell()?;
    }
    let run = request(step, task)?;
    if let Some(scout) = &step.job.scout {
        return Ok(scout.note(step, connection, run, offer).map(|()| TaskResult::default())?);
    }
    let notes = Vec::from_iter(Note::of(step, connection, &run, offer).await?);
    let result =
        if step.job.only_renders { TaskResult::default() } else { carry(step, connection, run, offer).await? };
    Ok(TaskResult { notes, ..result })
}

/// A larger argument travels as a file does.
pub(super) const INLINE_LIMIT: usize = 1 << 20;

pub(super) fn offer_bytes(bytes: Vec<u8>, offer: &mut Offer) -> Result<proto::Blob> {
    let content = crate::transport::Content::Memory(bytes.into());
    let blob = content.blob().map_err(|error| Error::new(error.to_string()))?;
    offer.insert(blob.sha256.clone(), content);
    Ok(blob)
}

pub(super) fn is_preview(step: &Step) -> Result<bool> {
    Ok(step.flag(Keyword::CheckMode)?.unwrap_or(step.job.shared.options.check))
}

pub(super) fn request(step: &Step, task: proto::Task) -> Result<proto::Run> {
    let config = step.config();
    Ok(proto::Run {
        task: Some(task),
        preview: is_preview(step)?,
        diff: step.flag(Keyword::Diff)?.unwrap_or_else(|| config.flag(Setting::DiffAlways)) && !step.no_log(),
        environment: environment(step)?,
        deadline_ms: step
            .timeout()?
            .map(|limit| limit.as_secs().saturating_mul(1000).saturating_add(DEADLINE_MARGIN_MS)),
        live_output: config.flag(Setting::LiveOutput) && !step.no_log(),
        unread: is_unread(step),
        ..proto::Run::default()
    })
}

/// Only `register`, `-v` and `exec` get at the values of a task that succeeds.
fn is_unread(step: &Step) -> bool {
    let is_shown = step.job.shared.options.shows_values || step.config().number(Setting::Verbosity) > Some(0);
    step.job.task.register.is_none() && !is_shown
}

async fn carry(step: &Step<'_>, connection: &Connection<'_>, run: proto::Run, offer: &Offer) -> Performed {
    if let Some(seconds) = step.number(Keyword::Async)?.filter(|seconds| *seconds > 0 && !run.preview) {
        if !offer.is_empty() {
            return Err(Error::new("a task that sends files cannot be `async`").into());
        }
        return background::start(step, connection, run, seconds).await;
    }
    let answer = send(step, connection, request::Kind::Run(run), offer).await?;
    Ok(to_result(answer.into_outcome()?)?)
}

pub(super) async fn send(
    step: &Step<'_>,
    connection: &Connection<'_>,
    mut request: request::Kind,
    offered: &Offer,
) -> std::result::Result<Answer, Stop> {
    let (shared, heading, host) = (&step.job.shared, &step.job.heading, &step.job.host);
    let target = connection.target()?;
    let link = shared.connections.link(&target).await?;
    if let (request::Kind::Run(run), Some(_)) = (&mut request, link.enrolled_as()) {
        pinning::announce(step, run);
    }
    if let (request::Kind::Run(run), Some((version, vocabulary))) = (&mut request, link.foreign_vocabulary()) {
        run.unread &= vocabulary.contains("Run.unread");
        run.notifies.retain(|_| vocabulary.contains("Run.notifies"));
        let unknown = Vec::from_iter(catalog::unknown_words(run, vocabulary)?);
        if !unknown.is_empty() {
            let error = Error::new(format!("the host's agent ({version}) does not know {}", unknown.join(", ")));
            return Err(error.hint("use the agent that was built with this controller").into());
        }
    }
    let on_output = |output| shared.reporter.report(&Event::Output { heading, host, output: &output });
    let identity = connection.identity(&link)?;
    if let request::Kind::Run(run) = &request {
        shared.visits.note(step, (&target, &link), identity.as_ref(), run).await;
    }
    Ok(shared.ahead.call(step, (&target, &link), Call { request, identity, offered, on_output: &on_output }).await?)
}

pub(super) fn to_result(outcome: proto::Outcome) -> Result<TaskResult> {
    let proto::Outcome { changed, failed, skipped, msg, warnings, diffs, detail, .. } = outcome;
    let mut values = detail.as_ref().map(catalog::detail_to_values).transpose()?.unwrap_or_default();
    values.extend(msg.map(|msg| ("msg", msg)));
    for stream in ["stdout", "stderr"] {
        let lines = values.get(stream).and_then(Value::as_str).map(split_lines);
        values.extend(lines.map(|lines| (format!("{stream}_lines"), lines)));
    }
    let facts = match values.get("ansible_facts") {
        Some(Value::Map(facts)) => Some(Effect::Learn(None, Update::Facts(Arc::clone(facts)))),
        _ => None,
    };
    let status = match (failed, skipped) {
        (true, _) => Status::Failed,
        (false, true) => Status::Declined,
        (false, false) => Status::Ok,
    };
    Ok(TaskResult {
        status,
        changed,
        values,
        diffs,
        warnings,
        effects: facts.into_iter().collect(),
        ..TaskResult::default()
    })
}

/// As Python's `splitlines`, for which a lone carriage return also ends a line.
fn split_lines(text: &str) -> Value {
    let ends = ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    Value::list(text.replace("\r\n", "\n").split_terminator(ends))
}

fn environment(step: &Step) -> Result<BTreeMap<String, String>> {
    let mut environment = BTreeMap::new();
    for level in step.job.task.context.accumulated(Keyword::Environment) {
        let level = match step.render(level) {
            // A play's `environment` often reads `ansible_env`, which this very task is about to gather.
            Err(error) if error.kind() == hostwright_lang::ErrorKind::Undefined && gathers(step) => continue,
            level => level?,
        };
        for vars in level.one_or_many() {
            match vars {
                Value::Map(vars) => {
                    environment.extend(vars.iter().map(|(name, value)| (name.to_string(), value.to_string())))
                }
                nothing if !nothing.is_truthy() || matches!(nothing, Value::Omit) => {}
                other => {
                    let cause =
                        format!("`environment` is a {} and not a mapping, so it is passed over", other.type_name());
                    step.job.shared.screen.warn(&Error::new(cause).at(&step.job.task.pos));
                }
            }
        }
    }
    Ok(environment)
}

fn gathers(step: &Step) -> bool {
    step.job.task.is("gather_facts") || step.job.task.is("setup")
}
