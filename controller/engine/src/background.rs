//! Tasks that run in the background: `async` and `poll`.

use std::time::{Duration, Instant};

use hostwright_common::config::Setting;
use hostwright_lang::{AnsibleVersion, Value};
use hostwright_playbook::Keyword;
use hostwright_proto::{self as proto, Job, JobQuery, JobState, request};
use hostwright_transport::{Answer, Offer};

use crate::connection::Connection;
use crate::context::Context;
use crate::result::{Performed, Stop, TaskResult};
use crate::send::is_bridged;

/// How long past its limit a job may take to be stopped and to say so.
const GRACE: Duration = Duration::from_secs(5);

/// Ansible stops a job some seconds late, and a module may count on that: `iptables_state` rolls back at its limit.
const BRIDGED_SLACK_SECONDS: u64 = 5;

pub(crate) async fn start(
    context: &Context<'_>,
    connection: &Connection<'_>,
    mut run: proto::Run,
    seconds: u64,
) -> Performed {
    let job = Job {
        id: format!("j{}.{}", fastrand::u64(..1_000_000_000_000), std::process::id()),
        folder: connection.job_folder()?,
    };
    let limit = seconds + if is_bridged(&run) { BRIDGED_SLACK_SECONDS } else { 0 };
    (run.job, run.deadline_ms) = (Some(job.clone()), Some(limit * 1000));
    let give_up = Instant::now() + Duration::from_secs(limit) + GRACE;
    let mut answer = context.send(connection, request::Kind::Run(run), &Offer::new()).await?;
    let poll = context.number(Keyword::Poll)?.or(context.config().number(Setting::PollInterval)).unwrap_or_default();
    if poll == 0 {
        let started = matches!(answer, Answer::Job(_));
        return Ok(TaskResult { changed: started, ..to_result(context, &job, answer)? });
    }

    while matches!(&answer, Answer::Job(state) if state.outcome.is_none()) && Instant::now() < give_up {
        let wait = Duration::from_secs(poll).min(give_up.saturating_duration_since(Instant::now()));
        match query(context, connection, &job, false, wait).await {
            Ok(newer) => answer = newer,
            // The job may itself be restarting the network, and asking after it is safe to repeat.
            Err(Stop::Unreachable(_)) if Instant::now() + wait < give_up => tokio::time::sleep(wait).await,
            Err(stop) => return Err(stop),
        }
    }
    if matches!(&answer, Answer::Job(state) if state.timed_out || state.outcome.is_none()) {
        return Ok(TaskResult::failure(format!("async task did not complete within the requested time - {seconds}s")));
    }
    let _ = query(context, connection, &job, true, Duration::ZERO).await;
    to_result(context, &job, answer)
}

impl Context<'_> {
    /// How a job that an earlier task started is doing. With `forget`, the host deletes its record.
    pub async fn background_job(&self, id: &str, forget: bool) -> Performed {
        let connection = Connection::of(self)?;
        let job = Job { id: id.to_owned(), folder: connection.job_folder()? };
        match query(self, &connection, &job, forget, Duration::ZERO).await? {
            Answer::Job(state) if forget => {
                Ok(TaskResult::of([("ansible_job_id", job.id), ("erased", state.results_file)]))
            }
            answer => {
                let mut result = to_result(self, &job, answer)?;
                for (name, empty) in [
                    ("stdout", "".into()),
                    ("stderr", "".into()),
                    ("stdout_lines", Value::from(Vec::new())),
                    ("stderr_lines", Vec::new().into()),
                ] {
                    if !result.values.contains_key(name) {
                        result.values.insert(name, empty);
                    }
                }
                Ok(result)
            }
        }
    }
}

async fn query(
    context: &Context<'_>,
    connection: &Connection<'_>,
    job: &Job,
    forget: bool,
    wait: Duration,
) -> Result<Answer, Stop> {
    let query = JobQuery { job: Some(job.clone()), forget, wait_ms: wait.as_millis() as u64 };
    context.send(connection, request::Kind::JobQuery(query), &Offer::new()).await
}

fn to_result(context: &Context, job: &Job, answer: Answer) -> Performed {
    let state = match answer {
        Answer::Job(state) => *state,
        Answer::Outcome(outcome) => JobState { outcome: Some(*outcome), ..JobState::default() },
        Answer::Other(_) => return Err(Answer::unasked().into()),
    };
    let is_recent = context.templar().options().version >= AnsibleVersion::V2_19;
    let flag = |on: bool| if is_recent { Value::from(on) } else { i64::from(on).into() };
    let finished = flag(state.outcome.is_some());
    let connection = Connection::of(context)?;
    let mut result =
        state.outcome.map(|outcome| context.result_of(&connection, outcome)).transpose()?.unwrap_or_default();
    result.values.extend([("started", flag(true)), ("finished", finished)]);
    result.values.extend([("ansible_job_id", job.id.clone()), ("results_file", state.results_file)]);
    Ok(result)
}
