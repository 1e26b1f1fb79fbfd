//! Sends a typed task to the step's own host or to another of the inventory, and reads the typed answer.

use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::{self as proto, detail, request, task};

use crate::actions::host;
use crate::engine::{Connection, Step, Stop};
use crate::fault::with_suggestion;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::actions) enum Intent {
    Preview,
    /// Unless the task is in check mode.
    Apply,
}

pub(in crate::actions) async fn call(
    step: &Step<'_>,
    module: task::Module,
    intent: Intent,
) -> Result<proto::Outcome, Stop> {
    let mut run = host::request(step, proto::Task { module: Some(module) })?;
    run.preview |= intent == Intent::Preview;
    Ok(host::send(step, &Connection::of(step)?, request::Kind::Run(run), &host::Offer::new()).await?.into_outcome()?)
}

/// Whatever goes wrong with a peer fails the task: the step's own host is not the one that is unreachable.
pub(in crate::actions) async fn call_on(
    step: &Step<'_>,
    peer: &Name,
    module: task::Module,
    intent: Intent,
) -> proto::Outcome {
    let failure = |stop| proto::Outcome { failed: true, msg: Some(cause(stop)), ..Default::default() };
    let outcome = call(&step.delegated_to(peer), module, intent).await.unwrap_or_else(failure);
    let named = |text: String| if peer == step.target() { text } else { format!("{peer}: {text}") };
    let warnings = outcome.warnings.into_iter().map(named).collect();
    let diffs =
        outcome.diffs.into_iter().map(|diff| proto::Diff { prepared: diff.prepared.map(named), ..diff }).collect();
    proto::Outcome { msg: outcome.msg.map(named), warnings, diffs, ..outcome }
}

pub(super) fn cause(stop: Stop) -> String {
    match stop {
        Stop::Failed(error) => error.message().into(),
        Stop::Unreachable(cause) => cause.to_string(),
    }
}

pub(in crate::actions) async fn survey(
    step: &Step<'_>,
    survey: proto::KubeadmSurvey,
) -> Result<proto::KubeadmSurveyResult, Stop> {
    let outcome = call(step, task::Module::KubeadmSurvey(survey), Intent::Preview).await?;
    Ok(surveyed(outcome).map_err(Error::new)?)
}

pub(in crate::actions) async fn survey_of(
    step: &Step<'_>,
    peer: &Name,
    survey: proto::KubeadmSurvey,
) -> Result<proto::KubeadmSurveyResult, String> {
    let _permit = step.job.shared.turns.questions.acquire().await;
    surveyed(call_on(step, peer, task::Module::KubeadmSurvey(survey), Intent::Preview).await)
}

fn surveyed(outcome: proto::Outcome) -> Result<proto::KubeadmSurveyResult, String> {
    match outcome.detail.and_then(|detail| detail.module) {
        Some(detail::Module::KubeadmSurvey(result)) if !outcome.failed => Ok(result),
        _ => Err(outcome.msg.unwrap_or_default()),
    }
}

/// The inventory's hosts of these names. Any other name would be taken for an address, and could be anyone's.
pub(in crate::actions) fn named(step: &Step, argument: &str, names: &[String]) -> Result<Vec<Name>, Error> {
    let inventory = step.job.world.inventory();
    let find = |name: &String| {
        inventory.find_host(name.trim()).ok_or_else(|| {
            let error = Error::new(format!("{argument} names '{name}', which is not a host of the inventory"));
            with_suggestion(error, name, inventory.host_names().map(|host| &**host))
        })
    };
    names.iter().map(find).collect()
}
