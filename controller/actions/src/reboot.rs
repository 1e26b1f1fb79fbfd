//! `reboot` and `wait_for_connection`: the two that expect their host to go away.

use std::time::Duration;

use hostwright_catalog::Bound;
use hostwright_engine::{Connection, Context, Performed, Status, Stop, TaskResult};
use hostwright_lang::{Error, Value};
use hostwright_proto::{self as proto, request, task};
use hostwright_transport::{Offer, Target};
use tokio::time::{Instant, sleep, timeout};

const CONNECT_TIMEOUT: i64 = 10;

/// A host that is asked until it gives the right answer.
struct Probe<'a> {
    context: &'a Context<'a>,
    connection: Connection<'a>,
    connect_timeout: Duration,
    pause: Duration,
}

impl Probe<'_> {
    async fn ask(&self, module: task::Module) -> Performed {
        let run = proto::Run { task: Some(proto::Task { module: Some(module) }), ..Default::default() };
        let answer = self.context.send(&self.connection, request::Kind::Run(run), &Offer::new()).await?;
        Ok(TaskResult::from_outcome(answer.into_outcome()?)?)
    }

    /// Each try is on a new connection. The error is what was wrong with the last.
    async fn until(
        &self,
        module: task::Module,
        limit: i64,
        accepts: impl Fn(&str) -> bool,
    ) -> Result<Result<(), String>, Stop> {
        let (connections, target) = (self.context.connections(), self.connection.target()?);
        let (deadline, mut patience) = (Instant::now() + seconds(limit), self.connect_timeout);
        loop {
            connections.reset(&target);
            let left = || deadline.saturating_duration_since(Instant::now()).max(Duration::from_secs(1));
            let answer = match timeout(patience.min(left()), connections.link(&target)).await {
                Ok(Ok(_)) => timeout(left(), self.ask(module.clone())).await,
                Ok(Err(unreachable)) => Ok(Err(unreachable.into())),
                Err(elapsed) => {
                    // A first connection also uploads the agent, which a slow link may never do in the given time.
                    patience = patience.saturating_mul(2);
                    Err(elapsed)
                }
            };
            let cause = match answer.map(|result| result.unwrap_or_else(TaskResult::from)) {
                Ok(result) if result.status != Status::Ok => complaint(&result),
                Ok(result) if accepts(text(&result, "stdout")) => return Ok(Ok(())),
                Ok(_) => "it is still in the same boot".into(),
                Err(_) => "it did not answer in time".into(),
            };
            if Instant::now() + self.pause >= deadline {
                connections.reset(&target);
                return Ok(Err(cause));
            }
            sleep(self.pause).await;
        }
    }
}

fn restart_of_host() -> proto::Effect {
    let host = proto::claim::Kind::Resource(proto::Resource { kind: "the".into(), name: "host".into() });
    let (kind, reversal) = (proto::effect::Kind::Restart.into(), proto::effect::Reversal::Impossible.into());
    proto::Effect { claim: Some(proto::Claim { kind: Some(host) }), kind, reversal, ..Default::default() }
}

pub(crate) async fn reboot(context: &Context<'_>, bound: &Bound) -> Performed {
    let (task, connection): (proto::Reboot, _) = (bound.typed()?, Connection::of(context)?);
    if matches!(connection.target()?, Target::Local { .. }) {
        return Err(Error::new("reboot over a local connection would reboot the controller").into());
    }
    let start = Instant::now();
    let ending = |result: TaskResult, rebooted: bool| {
        let mut result = TaskResult { changed: rebooted, ..result };
        result
            .values
            .extend([("rebooted", Value::from(rebooted)), ("elapsed", start.elapsed().as_secs().cast_signed().into())]);
        Ok(result)
    };
    if context.is_preview()? {
        return ending(TaskResult { effects: vec![restart_of_host()], ..TaskResult::default() }, true);
    }
    let connect_timeout = seconds(task.connect_timeout.unwrap_or(CONNECT_TIMEOUT).max(1));
    let probe = Probe { context, connection, connect_timeout, pause: Duration::from_secs(1) };
    let before = probe.ask(shell(task.boot_time_command())).await?;
    if before.status != Status::Ok {
        return ending(TaskResult::failure(format!("boot_time_command failed: {}", complaint(&before))), false);
    }
    // The session may be given no time to end by itself.
    let target = probe.connection.target()?;
    context.finish_session(&target).await;
    match timeout(seconds(task.reboot_timeout()), probe.ask(shell(&command(&task)))).await {
        // The reboot may well cut its own command short, by a signal or by the link.
        Ok(Ok(told)) if told.status != Status::Ok && !was_killed(&told) => {
            return ending(TaskResult::failure(format!("the reboot command failed: {}", complaint(&told))), false);
        }
        Ok(Err(Stop::Failed(error))) => return Err(error.into()),
        _ => {}
    }
    // Otherwise what the boot changes would count as that command's doing.
    let _ = timeout(Duration::from_secs(2), context.finish_session(&target)).await;
    sleep(seconds(task.post_reboot_delay())).await;
    let is_new = |boot: &str| !boot.is_empty() && boot != text(&before, "stdout");
    let outcome = match probe.until(shell(task.boot_time_command()), task.reboot_timeout(), is_new).await? {
        Ok(()) => probe
            .until(shell(task.test_command()), task.reboot_timeout(), |_| true)
            .await?
            .map_err(|cause| ("test_command", cause)),
        Err(cause) => Err(("the host to come back", cause)),
    };
    let timed_out = |(awaited, cause)| {
        TaskResult::failure(format!("Timed out after {} s waiting for {awaited}: {cause}", task.reboot_timeout()))
    };
    ending(outcome.map_or_else(timed_out, |()| TaskResult::default()), true)
}

pub(crate) async fn wait_for_connection(context: &Context<'_>, bound: &Bound) -> Performed {
    if context.is_preview()? {
        return Ok(TaskResult { status: Status::Declined, ..TaskResult::default() });
    }
    let (task, start): (proto::WaitForConnection, _) = (bound.typed()?, Instant::now());
    let (connect_timeout, pause) =
        (seconds(task.connect_timeout().max(1)), seconds(task.sleep()).max(Duration::from_millis(100)));
    let probe = Probe { context, connection: Connection::of(context)?, connect_timeout, pause };
    sleep(seconds(task.delay())).await;
    let mut result = match probe.until(task::Module::Ping(proto::Ping::default()), task.timeout(), |_| true).await? {
        Ok(()) => TaskResult::default(),
        Err(cause) => TaskResult::failure(format!("timed out waiting for a connection: {cause}")),
    };
    result.values.insert("elapsed", start.elapsed().as_secs().cast_signed());
    Ok(result)
}

/// A script that finds the program in `search_paths`, and in no other folder, and runs it.
fn command(task: &proto::Reboot) -> String {
    let usual = format!("shutdown -r {} {}", task.pre_reboot_delay().max(0) / 60, shell_words::quote(task.msg()));
    let line = task.reboot_command.as_deref().map_or(&*usual, str::trim);
    if line.starts_with('/') {
        return line.into();
    }
    let (name, rest) = line.split_once(' ').unwrap_or((line, ""));
    let (name, folders) = (shell_words::quote(name), shell_words::join(&task.search_paths));
    format!(
        "for folder in {folders}; do [ ! -x \"$folder\"/{name} ] || break; done\n\
         [ -x \"$folder\"/{name} ] || {{ echo {name} is not in search_paths >&2; exit 127; }}\n\
         \"$folder\"/{name} {rest}"
    )
}

fn shell(script: &str) -> task::Module {
    task::Module::Shell(proto::Shell { cmd: Some(script.into()), ..Default::default() })
}

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.clamp(0, u32::MAX.into()).cast_unsigned())
}

fn text<'a>(result: &'a TaskResult, key: &str) -> &'a str {
    result.values.get(key).and_then(Value::as_str).unwrap_or_default().trim()
}

fn complaint(result: &TaskResult) -> String {
    ["stderr", "stdout", "msg"]
        .map(|key| text(result, key))
        .into_iter()
        .find(|said| !said.is_empty())
        .unwrap_or_default()
        .into()
}

/// A result with no status is from a `become` worker that was stopped: that worker has just served another command.
fn was_killed(result: &TaskResult) -> bool {
    result.values.get("rc").and_then(Value::as_int).is_none_or(|rc| !(0..=128).contains(&rc))
}
