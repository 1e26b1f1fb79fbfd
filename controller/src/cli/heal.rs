//! `hostwright status` and `hostwright heal`.

use clap::Args;
use hostwright_agent::HealVerb;
use hostwright_agent::report::{self, EXIT_ATTENTION};
use hostwright_common::fault::{Outcome, exit};
use hostwright_engine::{Remote, Stop};
use hostwright_lang::Error;
use hostwright_proto::{
    HostStatus, KubeadmSurvey, NodeStatus, Run, Stat, Steer, Steered, Task, detail, reply, request, steer, task,
};
use hostwright_screen::{Masker, Paragraph, Tone};
use hostwright_transport::{Answer, Call, Offer};
use serde_json::json;

use super::flags::{ConnectionFlags, ProjectFlags};
use super::fleet::Results;
use super::rollout;
use super::session::Session;

pub(super) const NOT_ENROLLED: &str = "it is not enrolled";

#[derive(Args)]
pub(super) struct StatusArguments {
    /// The hosts
    #[arg(default_value = "all")]
    pattern: String,
    /// Print one JSON object, with a key for each host
    #[arg(long)]
    json: bool,
    /// Exit with 10 if a host was not pinned from this commit, branch or tag
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
pub(super) struct Flags {
    #[command(flatten)]
    pub(super) connection: ConnectionFlags,
    #[command(flatten)]
    pub(super) project: ProjectFlags,
}

#[derive(Args)]
pub(super) struct Hosts {
    /// The hosts
    pattern: String,
    #[command(flatten)]
    flags: Flags,
}

/// None for a host that is not enrolled.
async fn ask(host: &Remote<'_>, verb: &steer::Verb) -> Result<Option<Steered>, Stop> {
    if host.link().await?.enrolled_as().is_none() {
        return Ok(None);
    }
    let request = Steer { by: hostwright_engine::operator(), verb: Some(verb.clone()), holder: None };
    match host.call_as_root(request::Kind::Steer(request), &Offer::new()).await? {
        Answer::Other(ref reply) if let reply::Kind::Steered(steered) = &**reply => Ok(Some(steered.clone())),
        _ => Err(Answer::unasked().into()),
    }
}

enum Found {
    Enrolled(Box<HostStatus>),
    Outsider(Option<NodeStatus>),
}

impl Found {
    fn status(&self) -> Option<&HostStatus> {
        if let Self::Enrolled(status) = self { Some(status) } else { None }
    }
}

fn preview(module: task::Module) -> request::Kind {
    request::Kind::Run(Run { task: Some(Task { module: Some(module) }), preview: true, ..Run::default() })
}

fn detail_of(answer: Answer) -> Option<detail::Module> {
    let Answer::Outcome(outcome) = answer else { return None };
    outcome.detail?.module
}

/// Of a host that is not enrolled. It becomes root only on a node, and a failure to is no fault of the host's.
async fn node_status(host: &Remote<'_>) -> Option<NodeStatus> {
    let file = Stat { path: Some("/etc/kubernetes/kubelet.conf".into()), get_checksum: Some(false), ..Stat::default() };
    let call = Call::new(preview(task::Module::Stat(file)), None);
    match detail_of(host.link().await.ok()?.call(call).await.ok()?)? {
        detail::Module::Stat(found) if found.stat.as_ref().is_some_and(|stat| stat.exists == Some(false)) => {
            return None;
        }
        _ => {}
    }
    let survey = task::Module::KubeadmSurvey(KubeadmSurvey { in_depth: true, ..KubeadmSurvey::default() });
    match detail_of(host.call_as_root(preview(survey), &Offer::new()).await.ok()?)? {
        detail::Module::KubeadmSurvey(found) => found.status,
        _ => None,
    }
}

/// Its keys and numbers are our own.
pub(super) fn masked(json: serde_json::Value, masker: Masker) -> serde_json::Value {
    use serde_json::Value as Json;
    match json {
        Json::String(text) => masker.text(&text).into(),
        Json::Array(items) => items.into_iter().map(|item| masked(item, masker)).collect(),
        Json::Object(entries) => entries.into_iter().map(|(key, member)| (key, masked(member, masker))).collect(),
        other => other,
    }
}

pub(super) fn status(arguments: &StatusArguments) -> Outcome<u8> {
    let session = Session::for_fleet(&arguments.flags.project, &arguments.flags.connection)?;
    let commit = arguments.commit.as_deref().map(rollout::commit_of).transpose()?;
    let results = session.each_host(&arguments.pattern, async |host| {
        Ok(match ask(host, &steer::Verb::Status(steer::Status {})).await?.and_then(|steered| steered.status) {
            Some(status) => Found::Enrolled(status.into()),
            None => Found::Outsider(node_status(host).await),
        })
    })?;
    let now = jiff::Timestamp::now().as_second();
    let answered = results.iter().filter_map(|(host, result)| Some((host, result.as_ref().ok()?.status())));
    let missed = commit.as_deref().map(|commit| rollout::missed(commit, &Vec::from_iter(answered))).unwrap_or_default();
    let (mut hosts, mut needs_attention) = (serde_json::Map::new(), !missed.is_empty());
    for (host, result) in &results {
        let warn = |warning| session.screen.warn(&Error::new(format!("{host}: {warning}")));
        let (mut described, lines) = match result {
            Ok(Found::Enrolled(status)) => {
                needs_attention |= report::needs_attention(status);
                report::warnings(status).for_each(warn);
                (report::to_json(status), report::lines(status))
            }
            Ok(Found::Outsider(Some(node))) => {
                report::node_warning(node, now).into_iter().for_each(warn);
                let described = json!({"enrolled": false, "kubernetes": report::node_json(node, now)});
                (described, vec!["not enrolled".into(), report::node_line(node, now)])
            }
            Ok(Found::Outsider(None)) => (json!({"enrolled": false}), vec!["not enrolled".into()]),
            Err(Stop::Failed(error)) => (json!({"ok": false, "failed": error.message()}), Vec::new()),
            Err(Stop::Unreachable(cause)) => (json!({"ok": false, "unreachable": cause.to_string()}), Vec::new()),
        };
        if !arguments.json && !lines.is_empty() {
            let tone = described["ok"].as_bool().map_or(Tone::Skipped, |ok| if ok { Tone::Ok } else { Tone::Changed });
            session.screen.print_about(tone, host, &lines.join("\n  "));
        }
        if commit.is_some() && result.is_ok() {
            described["at_commit"] = (!missed.contains_key(host)).into();
        }
        hosts.insert(host.to_string(), masked(described, session.screen.masker()));
    }
    if arguments.json {
        session
            .screen
            .print_parts(&[Paragraph::masked(Tone::Plain, format!("{:#}", serde_json::Value::Object(hosts)))]);
    }
    if let Some(commit) = commit.filter(|_| !arguments.json) {
        session.screen.print_parts(&rollout::show(&commit, &missed));
    }
    Ok(match session.report_stops(&results) {
        exit::OK if needs_attention => EXIT_ATTENTION,
        status => status,
    })
}

pub(super) fn heal(verb: HealVerb<Hosts>) -> Outcome<u8> {
    let (hosts, verb) = verb.into_request();
    let session = Session::for_fleet(&hosts.flags.project, &hosts.flags.connection)?;
    let results = session.on_hosts(&hosts.pattern, async |fleet, names| match &verb {
        steer::Verb::Now(_) => super::heal_now::in_turns(fleet, names).await,
        other => fleet.each(names, async |host| steer(host, other).await).await,
    })?;
    let mut checked = Results::new();
    for (host, result) in results {
        for line in result.iter().flat_map(report::answer) {
            session.screen.print_about(Tone::Plain, &host, &line);
        }
        let failures = result.map(|steered| Vec::from_iter(steered.failures.iter().map(|line| report::one_line(line))));
        let is_sound = |failures: Vec<String>| match failures.is_empty() {
            true => Ok(()),
            false => Err(Error::new(failures.join("\n")).into()),
        };
        checked.push((host, failures.and_then(is_sound)));
    }
    Ok(session.report_stops(&checked))
}

/// For a verb of `heal`, which only an enrolled host has.
pub(super) async fn steer(host: &Remote<'_>, verb: &steer::Verb) -> Result<Steered, Stop> {
    // An older agent would pass over the option, and pause or resume more than was asked.
    let is_narrow = match verb {
        steer::Verb::Pause(pause) => !pause.only.is_empty() || !pause.reason.is_empty(),
        steer::Verb::Resume(resume) => !resume.only.is_empty() || !resume.suspended,
        _ => false,
    };
    let link = host.link().await?;
    if let Some((version, _)) =
        link.foreign_vocabulary().filter(|(_, words)| is_narrow && !words.contains("Ledger.pauses"))
    {
        let error = Error::new(format!("the host's agent ({version}) can only pause all, or resume with --suspended"));
        return Err(error.hint("run `hostwright enroll` to upgrade it").into());
    }
    let outsider = || Error::new(NOT_ENROLLED).hint("run `hostwright enroll` first").into();
    ask(host, verb).await?.ok_or_else(outsider)
}
