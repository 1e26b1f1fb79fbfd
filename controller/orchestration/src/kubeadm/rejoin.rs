//! `kubeadm_join` with `rejoin`.

use hostwright_engine::{Intent, Performed, Status, TaskResult};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::kubeadm_join::Role;
use hostwright_proto::{self as proto, detail, task};

use super::join::be_member;
use super::journal::Journal;
use super::leave;
use crate::context::ClusterContext;
use crate::kubeadm::survey;

/// Resets the host first if it says that nothing gentler will do, and only if it could then join.
pub(super) async fn rejoin(context: &ClusterContext<'_>, mut task: proto::KubeadmJoin, peers: Vec<Name>) -> Performed {
    let node_name = task.registration.as_ref().and_then(|given| given.node_name.clone());
    let own = survey::of_own_host(context, proto::KubeadmSurvey { node_name, ..Default::default() }).await?;
    let with_etcd = task.role() == Role::ControlPlane || own.is_control_plane;
    let question = proto::KubeadmSurvey { about: Some(own.node_name.clone()), with_etcd, ..Default::default() };
    let mut cluster = None;
    for through in
        peers.iter().filter(|peer| *peer != context.target()).chain(peers.iter().find(|peer| *peer == context.target()))
    {
        cluster = survey::of_peer(context, through, question.clone()).await.ok().and_then(|peer| peer.cluster);
        if cluster.is_some() {
            break;
        }
    }
    let gently = proto::KubeadmJoin { rejoin: None, ..task.clone() };
    if cluster.is_none() {
        return be_member(context, gently, peers).await;
    }
    let asked = task::Module::KubeadmJoin(proto::KubeadmJoin { cluster, ..task.clone() });
    let rehearsal = context.call(asked, Intent::Preview).await?;
    let resets = matches!(rehearsal.detail.as_ref().and_then(|detail| detail.module.as_ref()),
        Some(detail::Module::KubeadmJoin(host)) if host.reset());
    let rehearsal = TaskResult::from_outcome(rehearsal)?;
    if !resets {
        let mut result = be_member(context, gently, peers).await?;
        result.values.insert("reset", false);
        return Ok(result);
    } else if rehearsal.status == Status::Failed {
        let mut refusal = rehearsal;
        refusal.values.insert("reset", false);
        return Ok(refusal);
    }

    // Once reset, the host no longer knows its name in the cluster.
    task.registration.get_or_insert_default().node_name = Some(own.node_name);
    task.rejoin = None;
    let mut journal = Journal::new(context)?;
    journal.result.values.clone_from(&rehearsal.values);
    // It keeps its turn until it is back, so that a second control plane does not leave meanwhile.
    let mut stranded = context.turns.rejoins.lock().await;
    if let Some(other) = stranded.as_ref().filter(|other| with_etcd && *other != context.target()) {
        let error =
            Error::new(format!("{other} was reset and has not joined again, so no other control plane is reset"));
        return Err(error.hint(format!("see to {other}, and run again")).into());
    }
    if let Err(stop) = leave::start_afresh(&mut journal, &task, &peers).await {
        return Ok(journal.close(Err(stop)));
    }
    let joined = match journal.is_preview {
        true => rehearsal,
        false => be_member(context, task, peers).await.unwrap_or_else(TaskResult::from),
    };
    if with_etcd {
        *stranded = (joined.status != Status::Ok).then(|| context.target().clone());
    }
    let left = journal.close(Ok(()));
    let mut result = TaskResult { changed: true, ..joined };
    result.diffs.splice(..0, left.diffs);
    result.effects.splice(..0, left.effects);
    result.warnings.splice(..0, left.warnings);
    result.values.extend(left.values);
    Ok(result)
}
