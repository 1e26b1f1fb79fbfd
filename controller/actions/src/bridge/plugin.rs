//! Runs an action plugin in the helper, and answers its questions.

use std::sync::Arc;

use hostwright_common::paths;
use hostwright_engine::{Connection, Context, Directive, Performed, Status, Stop, TaskResult};
use hostwright_lang::{Error, Map, Result, Value};
use hostwright_playbook::Keyword;
use hostwright_playbook::callee::searched_collections;
use hostwright_playbook::vars::Update;
use hostwright_proto::Effect;
use hostwright_python::{Conversation, InScope, Reading, Turn};
use hostwright_transport::Unreachable;
use tokio::sync::Semaphore;

use super::host::Host;

/// Each is a process on the controller.
static AT_ONCE: Semaphore = Semaphore::const_new(64);

pub(super) async fn run(context: &Context<'_>, (name, file): &(String, String), arguments: &Map) -> Performed {
    let _turn = AT_ONCE.acquire().await;
    let mut request = describe(context, arguments)?;
    request.extend([("name", name), ("file", file)]);
    let mut conversation = context.project().python.act(request)?;
    // A timeout drops this future, and so kills the plugin.
    let _guard = conversation.guard();
    let mut host = Host::new(context);
    let mut read = Vec::new();
    let ending = loop {
        let turn;
        (conversation, turn) = next_turn(conversation).await?;
        let question = match turn {
            Ok(Turn::Question(question)) => question,
            Ok(Turn::Answer(answer)) => break Ok(answer),
            Ok(Turn::Failure(failure)) if failure.is_unreachable => {
                return Err(host.lost.unwrap_or_else(|| Unreachable::new(failure.error.message())).into());
            }
            Ok(Turn::Failure(failure)) => break Err(failure.error),
            Err(error) => break Err(error),
        };
        let reply = match about_variables(context, &question, &mut read) {
            Some(value) => Ok(value),
            None => host.serve(&question).await,
        };
        if let Err(error) = conversation.reply(reply) {
            break Err(error);
        }
    };
    read.append(&mut conversation.decrypted);
    read.push(arguments.clone().into());
    let mask = &context.templar().options().secrets.mask;
    let mut result = match ending {
        Ok(answer) => result_of(context, &answer, !host.was_asked),
        Err(error) => {
            mask.derive_from_error(&read, &error);
            Stop::Failed(error).into()
        }
    };
    // Like a module's, its other values are not taken to be made of the secrets. A file's new content may be.
    result.values.get("diff").into_iter().for_each(|diff| mask.derive(&read, diff));
    result.effects = host.effects;
    let is_unexplained = result.changed && result.effects.is_empty();
    if host.was_asked
        && (is_unexplained || (host.has_run_commands && (result.changed || result.status == Status::Failed)))
    {
        result.effects.push(Effect::default());
    }
    Ok(result)
}

/// Waits on another thread.
async fn next_turn(mut conversation: Conversation) -> Result<(Conversation, Result<Turn>)> {
    let waiting = tokio::task::spawn_blocking(move || {
        let turn = conversation.next_turn();
        (conversation, turn)
    });
    waiting.await.map_err(|error| Error::new(format!("a bug in hostwright stopped the action: {error}")))
}

fn about_variables(context: &Context, question: &Value, read: &mut Vec<Value>) -> Option<Value> {
    let scope_with = |own: Map| if own.is_empty() { context.scope().clone() } else { context.scope_with(own) };
    let mut reading = Reading::of_task(InScope { templar: context.templar(), scope_with: &scope_with });
    let answer = reading.answer(question);
    read.append(&mut reading.read);
    answer
}

/// What the plugin finds in its task and its connection.
fn describe(context: &Context, arguments: &Map) -> Result<Map> {
    let (task, folder) = (context.task(), &context.play().folder);
    let keywords = [
        ("action", task.written_action.as_str().into()),
        ("name", context.title().into()),
        ("args", Value::from(arguments.clone())),
        ("check_mode", context.is_preview()?.into()),
        ("diff", context.shows_diff()?.into()),
        ("no_log", context.no_log().into()),
        ("async_val", context.number(Keyword::Async)?.unwrap_or(0).into()),
        ("delegate_to", context.delegate().map(|host| &**host).into()),
        ("delegate_facts", context.flag(Keyword::DelegateFacts)?.into()),
        ("run_once", context.flag(Keyword::RunOnce)?.into()),
        ("ignore_errors", context.flag(Keyword::IgnoreErrors).ok().flatten().into()),
        ("environment", Value::list([Value::map(context.environment()?)])),
        ("tags", Value::list(task.context.tags.iter())),
    ];
    // Those that the task leaves out keep Ansible's defaults.
    let numbers = [
        ("poll", Keyword::Poll),
        ("retries", Keyword::Retries),
        ("delay", Keyword::Delay),
        ("timeout", Keyword::Timeout),
    ];
    let numbers = numbers.into_iter().filter_map(|(name, keyword)| Some((name, context.number(keyword).ok()??.into())));
    let role =
        task.context.role.as_ref().map(|role| Value::list([role.name.as_str().into(), paths::to_value(&role.folder)]));
    Ok(Map::from_iter([
        ("keywords", Value::map(keywords.into_iter().chain(numbers))),
        ("connection", Connection::of(context)?.summary()?.into()),
        ("host", (&**context.host()).into()),
        ("role", role.into()),
        ("play", context.scope().get("ansible_play_name").map(|name| name.to_inert()).into()),
        ("play_hosts", Value::list(context.play().pattern.iter())),
        ("place", format!("{}:{}", task.pos.path().display(), task.pos.line()).into()),
        ("folder", paths::to_value(folder)),
        ("search_path", Value::list(context.search_path().iter().map(|folder| paths::to_value(folder)))),
        ("collections", Value::list(searched_collections(folder, &task.context))),
    ]))
}

fn result_of(context: &Context, answer: &Value, is_controllers: bool) -> TaskResult {
    let map = |value: Option<&Value>| value.and_then(Value::as_map).cloned().unwrap_or_default();
    let list = |of: &Value, name| of.get(name).and_then(Value::as_list).unwrap_or_default().to_vec();
    let names = |of: &Value, name| Vec::from_iter(list(of, name).iter().map(Value::to_string));
    let name = |of: &Value, key| of.get(key).map(Value::to_string).unwrap_or_default();
    let mut result = context.result_of_values(map(answer.get("result")), is_controllers);
    result.no_log = answer.get("no_log").is_some_and(Value::is_truthy);
    for host in list(answer, "hosts") {
        let vars = Arc::new(map(host.get("host_vars")));
        result.directives.push(Directive::AddHost {
            name: name(&host, "host_name"),
            groups: names(&host, "groups"),
            vars,
        });
    }
    for group in list(answer, "groups") {
        result.directives.push(Directive::JoinGroup { group: name(&group, "name"), parents: names(&group, "parents") });
    }
    for (layer, vars) in &map(answer.get("variables")) {
        let vars = Arc::new(map(Some(vars)));
        let update = match layer.as_str() {
            Some("CACHEABLE_FACT") => Update::Returned { facts: vars, is_controllers },
            Some("INCLUDE_VARS") => Update::Included(vars),
            _ => Update::Set(vars),
        };
        result.directives.push(Directive::Learn(None, update));
    }
    if let Some(stats) = result.values.get("ansible_stats").cloned() {
        let flag = |name, default| stats.get(name).map_or(default, Value::is_truthy);
        let (per_host, aggregate) = (flag("per_host", false), flag("aggregate", true));
        result.directives.push(Directive::SetStats { data: Arc::new(map(stats.get("data"))), per_host, aggregate });
    }
    result
}
