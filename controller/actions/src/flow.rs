//! Modules that steer the run: includes, `meta`, `pause` and `async_status`.

use std::time::{Duration, Instant};

use hostwright_catalog::Bound;
use hostwright_common::terminal::{self, Echo};
use hostwright_engine::{Connection, Context, Directive, Performed, TaskResult, ahead};
use hostwright_lang::{AnsibleVersion, Error, Result, Value};
use hostwright_playbook::Inclusion;
use hostwright_proto::{self as proto, async_status, meta};

pub(crate) fn include(context: &Context, bound: &Bound) -> Result<TaskResult> {
    let inclusion =
        Inclusion { arguments: bound.values.clone(), loop_vars: context.loop_vars().clone(), no_log: context.no_log() };
    let mut result = TaskResult::default();
    if context.version() < AnsibleVersion::V2_22 {
        let mut arguments = inclusion.arguments.clone();
        arguments.remove("rescuable");
        result.values.extend(arguments.remove("file").map(|file| ("include", file)));
        result.values.insert("include_args", Value::from(arguments).to_inert());
    }
    Ok(result.with_directive(Directive::Include(inclusion)))
}

pub(crate) fn meta(context: &Context, bound: &Bound) -> Result<TaskResult> {
    ahead::disturb();
    let action = bound.typed::<proto::Meta>()?.action();
    if action == meta::Action::ResetConnection {
        context.connections().reset(&Connection::of(context)?.target()?);
    }
    Ok(TaskResult::default().with_directive(Directive::Meta(action)))
}

pub(crate) async fn async_status(context: &Context<'_>, bound: &Bound) -> Performed {
    let arguments: proto::AsyncStatus = bound.typed()?;
    context.background_job(arguments.jid(), arguments.mode() == async_status::Action::Cleanup).await
}

pub(crate) async fn pause(context: &Context<'_>, bound: &Bound) -> Performed {
    ahead::disturb();
    let pause: proto::Pause = bound.typed()?;
    let (screen, began, start) = (context.screen(), Instant::now(), now());
    let mut typed = String::new();
    if let Some(seconds) = pause.seconds.or(pause.minutes.map(|minutes| minutes.trunc() * 60.0)) {
        let seconds = seconds.clamp(1.0, f64::from(u32::MAX)) as u64;
        let prompt = match &pause.prompt {
            Some(prompt) if !context.no_log() => format!("\n{prompt}"),
            _ => String::new(),
        };
        context.notice(&format!("Pausing for {seconds} seconds{prompt}"));
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    } else if terminal::is_interactive() {
        let question =
            format!("[{}]\n{}: ", context.title(), pause.prompt.as_deref().unwrap_or("Press Enter to continue"));
        let echo = if pause.echo() { Echo::Shown } else { Echo::Hidden };
        let answer = tokio::task::block_in_place(|| screen.ask(&question, echo));
        typed = answer.map_err(|error| Error::new(format!("cannot read the answer: {error}")))?;
        if echo == Echo::Hidden {
            screen.hide(&typed);
        }
    } else {
        screen.warn(&Error::new("there is no terminal to ask, so `pause` goes on with an empty answer"));
    }
    let waited = began.elapsed().as_secs_f64();
    let (amount, unit) = if pause.seconds.is_some() { (waited, "seconds") } else { (waited / 60.0, "minutes") };
    let stdout = format!("Paused for {} {unit}", Value::from((amount * 100.0).round() / 100.0));
    let mut result = TaskResult::of([
        ("rc", Value::from(0i64)),
        ("stdout", stdout.as_str().into()),
        ("stderr", "".into()),
        ("start", start.into()),
        ("stop", now().into()),
        ("delta", (waited as i64).into()),
        ("echo", pause.echo().into()),
        ("user_input", typed.into()),
    ]);
    if context.version() >= AnsibleVersion::V2_22 {
        result.values.extend([("stdout_lines", Value::list([stdout])), ("stderr_lines", Vec::new().into())]);
    }
    Ok(result)
}

fn now() -> String {
    jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S%.6f").to_string()
}
