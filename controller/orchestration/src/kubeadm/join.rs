//! `kubeadm_join`.

use hostwright_catalog::Bound;
use hostwright_engine::{Intent, Performed, Stop};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::kubeadm_join::{Role, State};
use hostwright_proto::kubeadm_join_result::Found;
use hostwright_proto::{self as proto, detail, task};
use ring::rand::{SecureRandom, SystemRandom};

use super::reconfigure::{self, Member, Place};
use super::{add, conclude, leave, rejoin};
use crate::context::ClusterContext;
use crate::kubeadm::survey;

/// A control plane that answers, and what it says.
pub(super) struct Entrance {
    pub(super) through: Name,
    pub(super) cluster: proto::KubeadmCluster,
    pub(super) node_name: String,
}

pub(crate) async fn join(context: &ClusterContext<'_>, bound: &Bound) -> Performed {
    let task: proto::KubeadmJoin = bound.typed()?;
    let peers = context.hosts_named("control_plane", &task.control_plane)?;
    if task.batch() == 0 {
        return Err(Error::new("batch must be at least 1").into());
    }
    match task.state() {
        State::Absent => Box::pin(leave::remove(context, &task, &peers)).await,
        _ if task.rejoin() => Box::pin(rejoin::rejoin(context, task, peers)).await,
        _ => be_member(context, task, peers).await,
    }
}

pub(super) async fn be_member(context: &ClusterContext<'_>, task: proto::KubeadmJoin, peers: Vec<Name>) -> Performed {
    let place = Place::take(context);
    let node_name = task.registration.as_ref().and_then(|given| given.node_name.clone());
    let own = survey::of_own_host(context, proto::KubeadmSurvey { node_name, ..Default::default() }).await?;
    let (is_control_plane, is_preview) =
        (task.role() == Role::ControlPlane || own.is_control_plane, context.is_preview()?);
    let mut outcome = reconfigure::take_back(context, &own).await?;
    if outcome.failed || (outcome.changed && is_preview) {
        return conclude(context, outcome, proto::KubeadmMembership::default()).await;
    }
    let queues = task.role() == Role::ControlPlane && !own.is_member && !is_preview;
    let ticket = if queues { Some(context.turns.queue(usize::MAX, context.target())) } else { None };
    let turn = match &ticket {
        Some(ticket) => Some(ticket.turn().await),
        None => None,
    };
    let entrance = match find_entrance(context, &own, is_control_plane, &peers).await {
        Ok(entrance) => entrance,
        Err((silences, true)) if is_preview => {
            let need = proto::Need { claim: None, msg: format!("{silences} yet") };
            let outlook = Some(Box::new(proto::Outlook { needs: vec![need], ..Default::default() }));
            let outcome = proto::Outcome { changed: true, outlook, ..Default::default() };
            return conclude(context, outcome, proto::KubeadmMembership::default()).await;
        }
        Err((silences, _)) => {
            let error =
                Error::new(format!("the cluster cannot be asked about this host, so it is left as it is: {silences}"));
            return Err(error.hint("control_plane must name a control plane that is up, or a list with one").into());
        }
    };
    add(&mut outcome, enter(context, &task, &entrance).await?);
    let (Entrance { through, cluster, node_name }, settings) = (&entrance, task.node.clone().unwrap_or_default());
    if !outcome.failed {
        let is_ready = !outcome.changed && cluster.node.is_some_and(|node| node.is_ready);
        add(&mut outcome, configure_node(context, through, node_name.clone(), settings, is_ready).await);
    }
    drop((turn, ticket));

    if !outcome.failed && (own.is_member || !is_preview) {
        let member = Member {
            node_name,
            ca_hash: &cluster.ca_hash,
            through,
            is_control_plane,
            is_first: false,
            registration: task.registration.as_ref(),
            cert_sans: &[],
            batch: task.batch() as usize,
        };
        add(&mut outcome, place.converge(context, &member).await?);
    }
    let membership =
        proto::KubeadmMembership { ca_hash: cluster.ca_hash.clone(), is_control_plane, ..Default::default() };
    conclude(context, outcome, membership).await
}

/// The first control plane that answers. Otherwise what each said, and whether all are in no cluster yet.
async fn find_entrance(
    context: &ClusterContext<'_>,
    own: &proto::KubeadmSurveyResult,
    with_etcd: bool,
    peers: &[Name],
) -> Result<Entrance, (String, bool)> {
    let question = proto::KubeadmSurvey { about: Some(own.node_name.clone()), with_etcd, ..Default::default() };
    let (mut silences, mut are_blank) = (Vec::new(), !own.is_member && !peers.is_empty());
    for through in peers {
        match survey::of_peer(context, through, question.clone()).await {
            Ok(proto::KubeadmSurveyResult { cluster: Some(cluster), .. }) => {
                return Ok(Entrance { through: through.clone(), cluster, node_name: own.node_name.clone() });
            }
            answer => {
                are_blank &= answer.as_ref().is_ok_and(|peer| !peer.is_member);
                silences.push(answer.err().unwrap_or_else(|| format!("{through} is not a control plane")));
            }
        }
    }
    Err((silences.join("; "), are_blank))
}

/// Joins the step's host if it has to.
pub(super) async fn enter(
    context: &ClusterContext<'_>,
    task: &proto::KubeadmJoin,
    entrance: &Entrance,
) -> Result<proto::Outcome, Stop> {
    let task = proto::KubeadmJoin { cluster: Some(entrance.cluster.clone()), ..task.clone() };
    let outcome = context.call(task::Module::KubeadmJoin(task.clone()), Intent::Preview).await?;
    if outcome.failed || context.is_preview()? {
        return Ok(outcome);
    }
    match outcome.detail.and_then(|detail| detail.module) {
        Some(detail::Module::KubeadmJoin(host)) if matches!(host.found(), Found::Clean | Found::HalfJoined) => {
            with_invitation(context, &task, &entrance.through).await
        }
        _ => context.call(task::Module::KubeadmJoin(task), Intent::Apply).await,
    }
}

/// Has a control plane set a node's labels and taints, and wait for it.
pub(super) async fn configure_node(
    context: &ClusterContext<'_>,
    through: &Name,
    name: String,
    settings: proto::NodeSettings,
    is_ready: bool,
) -> proto::Outcome {
    if is_ready && settings.labels.is_empty() && settings.annotations.is_empty() && settings.taints.is_empty() {
        return proto::Outcome::default();
    }
    let _permit = context.turns.questions.acquire().await;
    let node = task::Module::KubeadmNode(proto::KubeadmNode { name, settings: Some(settings) });
    proto::Outcome { detail: None, ..context.call_on(through, node, Intent::Apply).await }
}

async fn with_invitation(
    context: &ClusterContext<'_>,
    task: &proto::KubeadmJoin,
    through: &Name,
) -> Result<proto::Outcome, Stop> {
    let secret = |bytes| random(bytes).inspect(|secret| context.screen().hide(secret));
    let invitation = proto::KubeadmInvitation {
        token: format!("{}.{}", random(3)?, secret(8)?),
        certificate_key: (task.role() == Role::ControlPlane).then(|| secret(32)).transpose()?,
        revoke: false,
    };
    let tell = async |invitation| {
        let _permit = context.turns.questions.acquire().await;
        context.call_on(through, task::Module::KubeadmInvitation(invitation), Intent::Apply).await
    };
    let joined = match tell(invitation.clone()).await {
        refused @ proto::Outcome { failed: true, .. } => Ok(proto::Outcome { detail: None, ..refused }),
        _ => {
            let task = proto::KubeadmJoin { invitation: Some(invitation.clone()), ..task.clone() };
            context.call(task::Module::KubeadmJoin(task), Intent::Apply).await
        }
    };
    let revoked = tell(proto::KubeadmInvitation { revoke: true, ..invitation }).await;
    let mut outcome = joined?;
    if revoked.failed {
        outcome.warnings.push(format!("the token is left to expire: {}", revoked.msg()));
    }
    Ok(outcome)
}

/// In hexadecimal.
fn random(bytes: usize) -> Result<String, Error> {
    let mut random = vec![0; bytes];
    SystemRandom::new().fill(&mut random).map_err(|_| Error::new("the system has no random numbers"))?;
    Ok(hex::encode(random))
}
