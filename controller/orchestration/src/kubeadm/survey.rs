//! Asks a host what it is to kubeadm, and what it knows of its cluster.

use hostwright_engine::{Intent, Stop};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::{self as proto, detail, task};

use crate::context::ClusterContext;

pub(crate) async fn of_own_host(
    context: &ClusterContext<'_>,
    survey: proto::KubeadmSurvey,
) -> Result<proto::KubeadmSurveyResult, Stop> {
    let outcome = context.call(task::Module::KubeadmSurvey(survey), Intent::Preview).await?;
    Ok(surveyed(outcome).map_err(Error::new)?)
}

pub(crate) async fn of_peer(
    context: &ClusterContext<'_>,
    peer: &Name,
    survey: proto::KubeadmSurvey,
) -> Result<proto::KubeadmSurveyResult, String> {
    let _permit = context.turns.questions.acquire().await;
    surveyed(context.call_on(peer, task::Module::KubeadmSurvey(survey), Intent::Preview).await)
}

fn surveyed(outcome: proto::Outcome) -> Result<proto::KubeadmSurveyResult, String> {
    match outcome.detail.and_then(|detail| detail.module) {
        Some(detail::Module::KubeadmSurvey(result)) if !outcome.failed => Ok(result),
        _ => Err(outcome.msg.unwrap_or_default()),
    }
}
