//! `firewall_zone` and `nftables`: the host puts its change on trial, and only a new connection can make it stay.

use std::time::Duration;

use hostwright_catalog::Bound;
use hostwright_engine::{Connection, Context, Execution, Performed, Request, Status, Stop, TaskResult};
use hostwright_lang::{Error, Value};
use hostwright_proto::{self as proto, request, task};
use hostwright_transport::{Answer, Call, Link, Offer, Target};
use tokio::time::{Instant, sleep, timeout};

/// How long the host may take over the undo itself.
const UNDO_TIME: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_secs(1);

pub(crate) fn change<'a>(context: &'a Context<'a>, bound: &'a Bound) -> Execution<'a> {
    Box::pin(change_on_trial(context, bound))
}

async fn change_on_trial(context: &Context<'_>, bound: &Bound) -> Performed {
    let (connection, offer) = (Connection::of(context)?, Offer::new());
    if matches!(connection.target()?, Target::Local { .. }) {
        return context.run_over(&connection, Request::plain(bound.task()?)).await;
    }
    let mut run = context.request(bound.task()?)?;
    let notes = context.note(&connection, &run, &offer).await?;
    let (trial, is_preview) = (format!("{:016x}", fastrand::u64(..)), run.preview);
    let (name, seconds) = match run.task.as_mut().and_then(|task| task.module.as_mut()) {
        Some(task::Module::FirewallZone(zone)) => {
            zone.trial = Some(trial.clone());
            (format!("the zone {}", zone.name()), zone.undo_after())
        }
        Some(task::Module::Nftables(rules)) => {
            rules.trial = Some(trial.clone());
            ("the ruleset".into(), rules.undo_after())
        }
        _ => return Err(Error::new("this module has no trial").into()),
    };
    let window = Duration::from_secs(seconds.into());

    // A host that cannot be reached to begin with has nothing to undo.
    context.link(&connection).await?;
    let sent = match context.send(&connection, request::Kind::Run(run), &offer).await {
        Ok(Answer::Outcome(outcome)) => Ok(TaskResult { notes, ..TaskResult::from_outcome(*outcome)? }),
        Ok(_) => Err(Answer::unasked().into()),
        Err(failed @ Stop::Failed(_)) => return Err(failed),
        Err(lost) => Err(lost),
    };
    if is_preview || sent.as_ref().is_ok_and(|result| !result.changed) {
        return sent;
    }
    let (verdict, obstacle) =
        deliver(context, &connection, proto::ZoneVerdict { trial, undo: sent.is_err() }, window).await?;
    let obstacle =
        obstacle.unwrap_or_else(|| if sent.is_ok() { "it took too long" } else { "the run's own was cut" }.into());
    let shut_out = format!("after the change to {name}, no new connection reached the host ({obstacle})");
    match verdict {
        None => Ok(TaskResult {
            status: Status::Unreachable,
            ..TaskResult::failure(format!("{shut_out}. It should have undone the change by now, but does not answer"))
        }),
        Some(verdict) if verdict.status != Status::Ok => Ok(verdict),
        Some(verdict) if verdict.values.get("undone").is_some_and(Value::is_truthy) => {
            let mut result = TaskResult::failure(format!("{shut_out}, so the host undid the change"));
            result.values.insert("undone", true);
            Ok(result)
        }
        Some(_) => sent,
    }
}

/// Connects anew until the host answers. Also gives what was wrong with the first attempt, if it failed.
async fn deliver(
    context: &Context<'_>,
    connection: &Connection<'_>,
    verdict: proto::ZoneVerdict,
    window: Duration,
) -> Result<(Option<TaskResult>, Option<String>), Stop> {
    let (target, deadline) = (connection.target()?, Instant::now() + window + UNDO_TIME);
    let (mut obstacle, mut patience) = (None, window);
    while Instant::now() < deadline {
        let cause = match timeout(patience, context.connections().another(&target)).await {
            Ok(Ok(link)) => return Ok((Some(ask(connection, &link, verdict).await?), obstacle)),
            Ok(Err(unreachable)) => unreachable.to_string(),
            Err(_) => "it did not answer".into(),
        };
        obstacle.get_or_insert(cause);
        patience += window / 2;
        sleep(PAUSE).await;
    }
    Ok((None, obstacle))
}

async fn ask(connection: &Connection<'_>, link: &Link, verdict: proto::ZoneVerdict) -> Performed {
    let task = Some(proto::Task { module: Some(task::Module::ZoneVerdict(verdict)) });
    let request = request::Kind::Run(proto::Run { task, ..Default::default() });
    let answer = link.call(Call::new(request, connection.identity(link)?)).await?;
    Ok(TaskResult::from_outcome(answer.into_outcome()?)?)
}
