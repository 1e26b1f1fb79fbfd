//! `hostwright status` and `hostwright heal`.

use clap::Args;
use hostwright_agent::HealVerb;
use hostwright_agent::report::{self, EXIT_ATTENTION};
use hostwright_lang::Error;
use hostwright_proto::{Steer, Steered, reply, request, steer};
use serde_json::json;

use super::flags::{ConnectionFlags, ProjectFlags};
use super::fleet::Results;
use super::session::Session;
use crate::engine::Stop;
use crate::fault::{Outcome, exit};
use crate::report::Tone;
use crate::transport::{Answer, Offer};

#[derive(Args)]
pub(super) struct StatusArguments {
    /// The hosts
    #[arg(default_value = "all")]
    pattern: String,
    /// Print one JSON object, with a key for each host
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
pub(super) struct Flags {
    #[command(flatten)]
    connection: ConnectionFlags,
    #[command(flatten)]
    project: ProjectFlags,
}

#[derive(Args)]
pub(super) struct Hosts {
    /// The hosts
    pattern: String,
    #[command(flatten)]
    flags: Flags,
}

/// None for a host that is not enrolled.
fn ask(pattern: &str, flags: &Flags, verb: steer::Verb) -> Outcome<(Session, Results<Option<Steered>>)> {
    let session = Session::for_fleet(&flags.project, &flags.connection)?;
    let request = Steer { by: crate::pinning::operator(), verb: Some(verb) };
    let results = session.each_host(pattern, async |host| {
        if host.link().await?.enrolled_as().is_none() {
            return Ok(None);
        }
        match host.call_as_root(request::Kind::Steer(request.clone()), &Offer::new()).await? {
            Answer::Other(ref reply) if let reply::Kind::Steered(steered) = &**reply => Ok(Some(steered.clone())),
            _ => Err(Answer::unasked().into()),
        }
    })?;
    Ok((session, results))
}

pub(super) fn status(arguments: &StatusArguments) -> Outcome<u8> {
    let (session, results) = ask(&arguments.pattern, &arguments.flags, steer::Verb::Status(steer::Status {}))?;
    let (mut hosts, mut needs_attention) = (serde_json::Map::new(), false);
    for (host, result) in &results {
        let (described, lines) = match result.as_ref().map(|steered| steered.as_ref()?.status.as_ref()) {
            Ok(Some(status)) => {
                needs_attention |= report::needs_attention(status);
                if let Some(warning) = report::certificate_warning(status) {
                    session.screen.warn(&Error::new(format!("{host}: {warning}")));
                }
                (report::to_json(status), report::lines(status))
            }
            Ok(None) => (json!({"enrolled": false}), vec!["not enrolled".into()]),
            Err(Stop::Failed(error)) => (json!({"ok": false, "failed": error.message()}), Vec::new()),
            Err(Stop::Unreachable(cause)) => (json!({"ok": false, "unreachable": cause.to_string()}), Vec::new()),
        };
        if !arguments.json && !lines.is_empty() {
            let tone = described["ok"].as_bool().map_or(Tone::Skipped, |ok| if ok { Tone::Ok } else { Tone::Changed });
            session.screen.print(tone, &format!("{host}: {}", lines.join("\n  ")));
        }
        hosts.insert(host.to_string(), described);
    }
    if arguments.json {
        session.screen.print(Tone::Plain, &format!("{:#}", serde_json::Value::Object(hosts)));
    }
    Ok(match session.report_stops(&results) {
        exit::OK if needs_attention => EXIT_ATTENTION,
        status => status,
    })
}

pub(super) fn heal(verb: HealVerb<Hosts>) -> Outcome<u8> {
    let (hosts, verb) = verb.into_request();
    let (session, results) = ask(&hosts.pattern, &hosts.flags, verb)?;
    let outsider = || Error::new("it is not enrolled").hint("run `hostwright enroll` first").into();
    let results: Results<Steered> =
        results.into_iter().map(|(host, result)| (host, result.and_then(|found| found.ok_or_else(outsider)))).collect();
    for (host, steered) in results.iter().filter_map(|(host, result)| Some((host, result.as_ref().ok()?))) {
        for line in report::answer(steered) {
            session.screen.print(Tone::Plain, &format!("{host}: {line}"));
        }
    }
    Ok(session.report_stops(&results))
}
