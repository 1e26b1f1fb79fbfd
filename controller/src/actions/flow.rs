//! Modules that steer the run: includes, `meta` and `pause`.

use std::time::{Duration, Instant};

use hostwright_lang::{Error, Result, Value};
use hostwright_proto::{self as proto, meta};

use crate::catalog::Bound;
use crate::engine::{Connection, Effect, Step, TaskResult};
use crate::playbook::Inclusion;
use crate::report::Event;
use crate::terminal::{self, Echo};

pub(super) fn include(step: &Step, bound: Bound) -> TaskResult {
    let inclusion = Inclusion { arguments: bound.values, loop_vars: step.loop_vars.clone(), no_log: step.no_log() };
    let mut arguments = inclusion.arguments.clone();
    let file = arguments.remove("file").map(|file| ("include", file));
    TaskResult::of(file.into_iter().chain([("include_args", Value::from(arguments).to_inert())]))
        .with_effect(Effect::Include(inclusion))
}

pub(super) fn meta(step: &Step, bound: &Bound) -> Result<TaskResult> {
    let action = bound.typed::<proto::Meta>()?.action();
    if action == meta::Action::ResetConnection {
        step.job.shared.connections.reset(&Connection::of(step)?.target()?);
    }
    Ok(TaskResult::default().with_effect(Effect::Meta(action)))
}

pub(super) async fn pause(step: &Step<'_>, bound: &Bound) -> Result<TaskResult> {
    let pause: proto::Pause = bound.typed()?;
    let (shared, began, start) = (&step.job.shared, Instant::now(), now());
    let mut typed = String::new();
    if let Some(seconds) = pause.seconds.or(pause.minutes.map(|minutes| minutes.trunc() * 60.0)) {
        let seconds = seconds.clamp(1.0, f64::from(u32::MAX)) as u64;
        let prompt =
            pause.prompt.iter().filter(|_| !step.no_log()).map(|prompt| format!("\n{prompt}")).collect::<String>();
        shared.reporter.report(&Event::Notice {
            heading: &step.job.heading,
            text: &format!("Pausing for {seconds} seconds{prompt}"),
        });
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    } else if terminal::is_interactive() {
        let question =
            format!("[{}]\n{}: ", step.job.heading.title, pause.prompt.as_deref().unwrap_or("Press Enter to continue"));
        let echo = if pause.echo() { Echo::Shown } else { Echo::Hidden };
        let answer = tokio::task::block_in_place(|| shared.screen.ask(&question, echo));
        typed = answer.map_err(|error| Error::new(format!("cannot read the answer: {error}")))?;
        if echo == Echo::Hidden {
            shared.screen.hide(&typed);
        }
    } else {
        shared.screen.warn(&Error::new("there is no terminal to ask, so `pause` goes on with an empty answer"));
    }
    let waited = began.elapsed().as_secs_f64();
    let (amount, unit) = if pause.seconds.is_some() { (waited, "seconds") } else { (waited / 60.0, "minutes") };
    Ok(TaskResult::of([
        ("rc", Value::from(0i64)),
        ("stdout", format!("Paused for {} {unit}", Value::from((amount * 100.0).round() / 100.0)).into()),
        ("stderr", "".into()),
        ("start", start.into()),
        ("stop", now().into()),
        ("delta", (waited as i64).into()),
        ("echo", pause.echo().into()),
        ("user_input", typed.into()),
    ]))
}

fn now() -> String {
    jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S%.6f").to_string()
}
