//! `kubeadm_init`.

use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::kubeadm_join::Role;
use hostwright_proto::{self as proto, detail, task};

use super::join::{self, Way};
use super::peer::{self, Intent};
use super::{add, conclude, foreseen};
use crate::actions::{Performed, host};
use crate::catalog::Bound;
use crate::engine::{Step, Stop};

const TAINT: &str = "node-role.kubernetes.io/control-plane:NoSchedule";

pub(in crate::actions) async fn init(step: &Step<'_>, bound: &Bound) -> Performed {
    let mut task: proto::KubeadmInit = bound.typed()?;
    let taint = task.schedulable.map(|schedulable| format!("{TAINT}{}", if schedulable { "-" } else { "" }));
    task.node.get_or_insert_default().taints.splice(..0, taint);
    let mut peers = control_planes(step, &task)?;
    let rank = peers.iter().position(|peer| peer == step.target()).unwrap_or(peers.len());
    let earlier = peers[..rank].iter().find(|peer| is_in_play(step, peer)).cloned();
    peers.retain(|peer| peer != step.target());
    let ticket = (!peers.is_empty()).then(|| step.job.shared.turns.queue(rank, step.target()));

    let node_name = task.registration.as_ref().and_then(|given| given.node_name.clone());
    let question = proto::KubeadmSurvey { node_name, ..Default::default() };
    let own = peer::survey(step, question.clone()).await?;
    let is_preview = host::is_preview(step)?;
    let rehearsal = if own.is_member { Some(on_own_host(step, &task, Intent::Preview).await?) } else { None };
    let has_work = rehearsal.as_ref().is_none_or(|rehearsal| rehearsal.changed && !rehearsal.failed);
    let mut turn = match ticket.as_ref().filter(|_| has_work && !is_preview) {
        Some(ticket) => Some(ticket.turn().await),
        None => None,
    };

    let mut outcome = match rehearsal {
        Some(rehearsal) if is_preview || !has_work => rehearsal,
        Some(_) => on_own_host(step, &task, Intent::Apply).await?,
        None => match (find_cluster(step, &peers, &own.node_name).await?, earlier) {
            (Some(way), _) => enter(step, &task, way).await?,
            (None, Some(first)) if is_preview => foreseen(format!("this host joins the cluster that {first} makes")),
            (None, _) => {
                let inventory = step.job.world.inventory();
                let controller = inventory.find_host("localhost");
                let is_alone =
                    inventory.host_names().all(|host| host == step.target() || Some(host) == controller.as_ref());
                let founding = proto::KubeadmInit { may_found: true, schedulable: Some(is_alone), ..task.clone() };
                on_own_host(step, &founding, Intent::Apply).await?
            }
        },
    };

    let mut membership = proto::KubeadmMembership {
        ca_hash: own.ca_hash.unwrap_or_default(),
        is_control_plane: true,
        cert_sans: task.cert_sans.clone(),
        // The healer speaks up once runs have had half of their time to renew.
        least_days: task.renew_within_days() / 2,
    };
    if outcome.failed || (is_preview && !own.is_member) {
        return conclude(step, outcome, membership).await;
    }
    if !own.is_member {
        membership.ca_hash = peer::survey(step, question).await?.ca_hash.unwrap_or_default();
    }
    // A preview takes no turns, so it cannot tell which of the play's other hosts will see to themselves.
    peers.retain(|peer| !(is_preview && outcome.changed && is_in_play(step, peer)));
    for other in peers_that_lack_names(step, &peers, &membership, &mut outcome.warnings).await {
        if let Some(ticket) = ticket.as_ref().filter(|_| turn.is_none() && !is_preview) {
            turn = Some(ticket.turn().await);
        }
        let names = proto::KubeadmInit { cert_sans: task.cert_sans.clone(), ..Default::default() };
        add(&mut outcome, peer::call_on(step, &other, task::Module::KubeadmInit(names), Intent::Apply).await);
    }
    drop((turn, ticket));
    let node = join::settle(step, step.target(), own.node_name, task.node.unwrap_or_default(), false).await;
    add(&mut outcome, node);
    conclude(step, outcome, membership).await
}

fn control_planes(step: &Step, task: &proto::KubeadmInit) -> Result<Vec<Name>, Error> {
    if let Some(given) = &task.control_planes {
        return peer::named(step, "control_planes", &given.items);
    }
    let inventory = step.job.world.inventory();
    let is_for_them = |group: &Name| {
        let letters = group.to_lowercase().replace(['_', '-'], "");
        letters.contains("controlplane") || letters.contains("master")
    };
    // An inventory of several clusters may also have a group of all their control planes.
    let groups = inventory.groups_of(step.target()).into_iter().filter(is_for_them);
    match groups.map(|group| inventory.members(&group)).filter(|hosts| hosts.len() > 1).min_by_key(Vec::len) {
        Some(hosts) => Ok(hosts),
        None => Ok(inventory.select(&step.job.play.pattern)?.hosts),
    }
}

fn is_in_play(step: &Step, host: &Name) -> bool {
    let hosts = step.job.play.magic.get("ansible_play_hosts").and_then(|hosts| hosts.as_list());
    hosts.is_some_and(|hosts| hosts.iter().any(|own| own.as_str() == Some(host)))
}

async fn on_own_host(step: &Step<'_>, task: &proto::KubeadmInit, intent: Intent) -> Result<proto::Outcome, Stop> {
    let outcome = peer::call(step, task::Module::KubeadmInit(task.clone()), intent).await?;
    if let Some(detail::Module::KubeadmInit(result)) = outcome.detail.as_ref().and_then(|detail| detail.module.as_ref())
    {
        crate::actions::node_secrets::hide_kubeconfig(result.kubeconfig(), &step.job.shared.screen);
    }
    Ok(outcome)
}

/// `None` only if every other control plane has said that it is in no cluster.
async fn find_cluster(step: &Step<'_>, peers: &[Name], node_name: &str) -> Result<Option<Way>, Error> {
    let question = proto::KubeadmSurvey { about: Some(node_name.into()), with_etcd: true, ..Default::default() };
    let (mut found, mut doubts) = (None::<Way>, Vec::new());
    for through in peers {
        match (peer::survey_of(step, through, question.clone()).await, &found) {
            (Ok(proto::KubeadmSurveyResult { cluster: Some(cluster), .. }), None) => {
                found = Some(Way { through: through.clone(), cluster, node_name: node_name.into() });
            }
            (Ok(proto::KubeadmSurveyResult { cluster: Some(other), .. }), Some(way))
                if other.ca_hash != way.cluster.ca_hash =>
            {
                let error = Error::new(format!("{} and {through} are in different clusters", way.through));
                return Err(error.hint("name this cluster's hosts in control_planes"));
            }
            (Ok(peer), _) if peer.is_member || peer.is_control_plane => {
                doubts.push(format!("{through} has been in one"))
            }
            (Ok(_), _) => {}
            (Err(why), _) => doubts.push(why),
        }
    }
    if found.is_none() && !doubts.is_empty() {
        let error = Error::new(format!("there may be a cluster already, so none is made: {}", doubts.join("; ")));
        return Err(
            error.hint("bring a control plane back, or leave a host that is gone for good out of control_planes")
        );
    }
    Ok(found)
}

/// Joins as a further control plane, if the cluster is the one that the task describes.
async fn enter(step: &Step<'_>, task: &proto::KubeadmInit, way: Way) -> Result<proto::Outcome, Stop> {
    let compared = proto::KubeadmInit { cluster: Some(way.cluster.clone()), ..task.clone() };
    let mut outcome = on_own_host(step, &compared, Intent::Preview).await?;
    if outcome.failed {
        return Ok(outcome);
    }
    let joining = proto::KubeadmJoin {
        role: Some(Role::ControlPlane.into()),
        registration: task.registration.clone(),
        node: task.node.clone(),
        ..Default::default()
    };
    let joined = proto::Outcome { detail: None, ..join::enter(step, joining, way).await? };
    if !joined.failed && !host::is_preview(step)? {
        outcome = on_own_host(step, task, Intent::Apply).await?;
    }
    add(&mut outcome, joined);
    Ok(outcome)
}

/// The cluster's other control planes whose certificate lacks a name, but for those that are about to see to it.
async fn peers_that_lack_names(
    step: &Step<'_>,
    peers: &[Name],
    own: &proto::KubeadmMembership,
    warnings: &mut Vec<String>,
) -> Vec<Name> {
    let mut lacking = Vec::new();
    for other in peers.iter().filter(|other| !own.cert_sans.is_empty() && !step.job.shared.turns.is_queued(other)) {
        let question = proto::KubeadmSurvey { cert_sans: own.cert_sans.clone(), ..Default::default() };
        match peer::survey_of(step, other, question).await {
            Ok(peer) if peer.lacks_names && peer.ca_hash() == own.ca_hash => lacking.push(other.clone()),
            Ok(_) => {}
            Err(why) => warnings.push(format!("a control plane's certificate was not checked for cert_sans: {why}")),
        }
    }
    lacking
}
