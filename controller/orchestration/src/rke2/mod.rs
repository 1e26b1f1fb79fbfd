//! `rke2`: who makes the cluster, who joins it, and in which order. `config` works out each host's file.

mod config;

use std::time::Duration;

use hostwright_catalog::{Bound, coerce};
use hostwright_engine::{Intent, Performed, Stop, TaskResult};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Map, Value};
use hostwright_proto::rke2::Role;
use hostwright_proto::rke2_survey_result::Node;
use hostwright_proto::{self as proto, Rke2SurveyResult, detail, task};
use tokio::time::{Instant, sleep};

use crate::context::ClusterContext;
use crate::kubeconfig::hide_kubeconfig;

const PAUSE: Duration = Duration::from_secs(2);
const START_LIMIT: Duration = Duration::from_secs(900);
const KUBECTL: [&str; 3] = ["/var/lib/rancher/rke2/bin/kubectl", "--kubeconfig", "/etc/rancher/rke2/rke2.yaml"];

pub(super) async fn rke2(context: &ClusterContext<'_>, bound: &Bound) -> Performed {
    let mut task: proto::Rke2 = bound.typed()?;
    let more = bound.values.get("config").map(coerce::mapping).transpose()?.unwrap_or_default();
    let servers = context.hosts_named("servers", &task.servers)?;
    let rank = servers.iter().position(|server| server == context.target());
    check(&task, rank.is_some())?;
    context.screen().hide(config::password(task.token()));
    let ticket = rank.map(|rank| context.turns.queue(rank, context.target()));
    let is_preview = context.is_preview()?;

    let own = surveyed(context, context.call(question(None), Intent::Preview).await?).map_err(Error::new)?;
    let is_member = own.member_as() != Role::Unspecified;
    if is_member && own.member_as() != task.role() {
        let error = Error::new("this host is in a cluster in the other role");
        return Err(error.hint("drain and delete its node, and run rke2-uninstall.sh on it").into());
    }
    let name = config::node_name(&own, &more)?;
    let mut desired = config::desired(&task, &more, &own, true)?;
    // Servers that are down start together, since none finishes before etcd has a majority.
    let takes_turn = !is_preview && (!is_member || (own.is_up && desired.service.restart));
    let turn = match &ticket {
        Some(ticket) if takes_turn => Some(ticket.turn().await),
        _ => None,
    };
    if is_member && rank.is_some() && own.is_up && desired.service.restart {
        check_others_are_up(context, &servers).await?;
    } else if is_member && rank.is_none() && !config::has_token(&own, task.token())? {
        check_servers_take(context, &servers, task.token()).await?;
    }
    let mut whole = proto::Outcome::default();
    if !is_member {
        match find_cluster(context, &servers, &name, rank.is_none()).await? {
            Some((server, node)) => whole = make_room(context, &server, &name, node).await?,
            None if is_preview && rank != Some(0) => whole.warnings.push("it joins once there is a cluster".into()),
            None if rank.is_none() => return Err(Error::new("none of servers is in a cluster yet").into()),
            None => {
                check_nothing_answers(context, task.endpoint()).await?;
                desired = config::desired(&task, &more, &own, false)?;
            }
        }
    }
    whole.warnings.extend(desired.warnings);
    task.service = Some(desired.service.clone());
    let mut outcome = context.call(task::Module::Rke2(task.clone()), Intent::Apply).await?;
    if is_preview && outcome.lacks_prerequisite && !is_member {
        (outcome.failed, outcome.changed) = (false, true);
    }
    let now = match outcome.changed && !outcome.failed && !is_preview {
        true => await_ready(context, &task, &servers, &name).await?,
        false => own,
    };
    drop(turn);
    drop(ticket);

    outcome.warnings.splice(..0, whole.warnings);
    outcome.diffs.splice(..0, whole.diffs);
    outcome.effects.splice(..0, whole.effects);
    let mut result = TaskResult::from_outcome(outcome)?;
    let address = format!("https://{}:", config::in_url(task.endpoint()));
    let kubeconfig =
        now.kubeconfig.map(|text| text.replace("https://127.0.0.1:", &address).replace("https://[::1]:", &address));
    let returns = [("node_name", Some(name)), ("version", now.version), ("kubeconfig", kubeconfig)];
    result.values.extend(returns.into_iter().filter_map(|(key, value)| Some((key, value?))));

    task.service = Some(proto::Rke2Service { restart: false, ..desired.service });
    Ok(TaskResult { notes: context.note_instead(task::Module::Rke2(task)).await?, ..result })
}

fn check(task: &proto::Rke2, is_listed: bool) -> Result<(), Error> {
    let endpoint = task.endpoint();
    let is_name = !endpoint.is_empty() && endpoint.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if !is_name && endpoint.parse::<std::net::IpAddr>().is_err() {
        Err(Error::new(format!("endpoint must be a name or an address, with no scheme or port, not '{endpoint}'")))
    } else if config::password(task.token()).is_empty() {
        Err(Error::new("token is empty"))
    } else if is_listed != (task.role() == Role::Server) {
        Err(Error::new("servers must list this host if its role is server, and only then"))
    } else {
        Ok(())
    }
}

fn question(about: Option<&str>) -> task::Module {
    task::Module::Rke2Survey(proto::Rke2Survey { about: about.map(Into::into) })
}

fn surveyed(context: &ClusterContext, outcome: proto::Outcome) -> Result<Rke2SurveyResult, String> {
    let Some(detail::Module::Rke2Survey(found)) =
        outcome.detail.and_then(|detail| detail.module).filter(|_| !outcome.failed)
    else {
        return Err(outcome.msg.unwrap_or_default());
    };
    let screen = context.screen();
    found.kubeconfig.iter().for_each(|text| hide_kubeconfig(text, screen));
    // A diff of our file shows the tokens that it had.
    let flags = config::flags(&found, None).unwrap_or_default();
    let tokens = flags.iter().filter(|(key, _)| key.ends_with("token") || key.ends_with("secret-key"));
    tokens.flat_map(|(_, values)| values).for_each(|token| screen.hide(token));
    Ok(found)
}

async fn survey(context: &ClusterContext<'_>, host: &Name, about: Option<&str>) -> Result<Rke2SurveyResult, String> {
    let _permit = context.turns.questions.acquire().await;
    surveyed(context, context.call_on(host, question(about), Intent::Preview).await)
}

/// A server that is up, and what it knows of the node. `None` only if every other server says that it is in no cluster.
async fn find_cluster(
    context: &ClusterContext<'_>,
    servers: &[Name],
    name: &str,
    is_agent: bool,
) -> Result<Option<(Name, Node)>, Error> {
    let mut doubts = Vec::new();
    for server in servers.iter().filter(|server| *server != context.target()) {
        match survey(context, server, Some(name)).await {
            Ok(found) if found.node() != Node::Unspecified => return Ok(Some((server.clone(), found.node()))),
            Ok(found) if found.may_start && !config::flags(&found, None)?.contains_key("server") => {
                doubts.push(format!("{server} is set to make one, and its RKE2 has not started"));
            }
            Ok(found) if found.member_as() == Role::Unspecified => {}
            Ok(_) => doubts.push(format!("{server} has been in one, and its RKE2 is not up")),
            Err(why) => doubts.push(why),
        }
    }
    let verdict = if is_agent { "no server answers" } else { "there may be a cluster already, so none is made" };
    let error = Error::new(format!("{verdict}: {}", doubts.join("; ")));
    let hint = "bring a server back, or leave a host that is gone for good out of servers";
    if doubts.is_empty() { Ok(None) } else { Err(error.hint(hint)) }
}

/// So a config that has stopped one server goes no further.
async fn check_others_are_up(context: &ClusterContext<'_>, servers: &[Name]) -> Result<(), Error> {
    for server in servers.iter().filter(|server| *server != context.target()) {
        let why = match survey(context, server, None).await {
            Ok(found) if found.is_up || found.member_as() == Role::Unspecified => continue,
            Ok(_) => format!("RKE2 is not up on {server}"),
            Err(why) => why,
        };
        let error = Error::new(format!("this server is not restarted while another is down: {why}"));
        return Err(error.hint("bring it back, or leave a host that is gone for good out of servers"));
    }
    Ok(())
}

/// An agent shows its token only when it starts, so a wrong one would go unnoticed until then.
async fn check_servers_take(context: &ClusterContext<'_>, servers: &[Name], token: &str) -> Result<(), Error> {
    for server in servers {
        if survey(context, server, None).await.is_ok_and(|found| config::has_token(&found, token).unwrap_or(false)) {
            return Ok(());
        }
    }
    let error = Error::new("this agent has joined with another token, and no server is seen to have the new one");
    Err(error.hint("give the one in /var/lib/rancher/rke2/server/token"))
}

/// `servers` may be only the new hosts of a cluster that has others.
async fn check_nothing_answers(context: &ClusterContext<'_>, endpoint: &str) -> Result<(), Stop> {
    let http = Some(proto::HttpOptions { validate_certs: Some(false), use_proxy: Some(false), ..Default::default() });
    let (url, dest) = (format!("https://{}:9345/cacerts", config::in_url(endpoint)), "/run/hostwright-rke2-probe");
    let probe = proto::GetUrl { url: Some(url), dest: Some(dest.into()), timeout: Some(5), http, ..Default::default() };
    match context.call(task::Module::GetUrl(probe), Intent::Preview).await?.failed {
        true => Ok(()),
        false => {
            let error =
                Error::new(format!("an RKE2 server answers at {endpoint} already, so no second cluster is made"));
            Err(error.hint("name that cluster's hosts in servers").into())
        }
    }
}

/// RKE2 turns a new host away while the cluster remembers another under its name.
async fn make_room(
    context: &ClusterContext<'_>,
    server: &Name,
    name: &str,
    node: Node,
) -> Result<proto::Outcome, Stop> {
    match node {
        Node::Ready => {
            let error = Error::new(format!("a ready node has the name {name} already"));
            Err(error
                .hint("give this host another name, or wait until the host that it replaces is seen to be gone")
                .into())
        }
        Node::NotReady => {
            let objects = [format!("node/{name}"), format!("secret/{name}.node-password.rke2")];
            let words = KUBECTL.into_iter().chain(["--namespace=kube-system", "delete", "--ignore-not-found", "--"]);
            let argv = Value::list(words.chain(objects.iter().map(String::as_str)));
            let command = hostwright_catalog::builtin("command").bind(&Map::from_iter([("argv", argv)]))?.typed()?;
            let outcome = context.call_on(server, task::Module::Command(command), Intent::Apply).await;
            if outcome.failed {
                return Err(Error::new(format!("the earlier node {name} cannot be deleted: {}", outcome.msg())).into());
            }
            let warning = format!("this host takes the place of the node {name}, which is not ready and is deleted");
            Ok(proto::Outcome { warnings: vec![warning], ..Default::default() })
        }
        Node::Absent | Node::Unspecified => Ok(proto::Outcome::default()),
    }
}

async fn await_ready(
    context: &ClusterContext<'_>,
    task: &proto::Rke2,
    servers: &[Name],
    name: &str,
) -> Result<Rke2SurveyResult, Stop> {
    let limit = if task.timeout() == 0 { START_LIMIT } else { Duration::from_secs(task.timeout().into()) };
    let deadline = Instant::now() + limit;
    let asked = if task.role() == Role::Server { std::slice::from_ref(context.target()) } else { servers };
    loop {
        let own = surveyed(context, context.call(question(None), Intent::Preview).await?).map_err(Error::new)?;
        if own.is_up && task.timeout() == 0 {
            return Ok(own);
        }
        if own.is_up {
            for server in asked.iter() {
                if survey(context, server, Some(name)).await.is_ok_and(|found| found.node() == Node::Ready) {
                    return Ok(own);
                }
            }
        }
        if Instant::now() > deadline {
            let state = if own.is_up { "RKE2 runs, but its node is not ready" } else { "RKE2 has not started" };
            let said = own.complaint.map(|line| format!(": {line}")).unwrap_or_default();
            let error = Error::new(format!("{state} after {} s{said}", limit.as_secs()));
            return Err(error.hint("see `journalctl -u 'rke2-*'` on the host; it goes on trying").into());
        }
        sleep(PAUSE).await;
    }
}
