//! The modules that make and change a cluster: what takes more than one host.
//!
//! Each host decides about itself. The controller brings it what a control plane knows of the cluster, has other
//! control planes honour a token while it joins, and gives control planes their turns. A `survey` is how it asks.
//!
//! For an `upgrade`, or for a node to `leave`, the controller decides. It has a `view` of the cluster through its
//! `control` planes, and keeps a `journal` of the steps, such as a `drain` or a `snapshot`. Nodes wait in a
//! `queue` to upgrade, and to `reconfigure`.

mod budgets;
mod control;
mod drain;
mod init;
mod join;
mod journal;
mod leave;
mod queue;
mod reconfigure;
mod rejoin;
mod snapshot;
mod survey;
mod upgrade;
mod view;

use hostwright_engine::{Note, Stop, TaskResult};
use hostwright_proto::{self as proto, task};
pub(super) use init::init;
pub(super) use join::join;
pub(crate) use queue::Queues;
pub(crate) use reconfigure::KnownSettings;
pub(super) use snapshot::snapshot;
pub(super) use upgrade::upgrade;
pub(crate) use view::LastView;

use crate::context::ClusterContext;

/// The parts of one task's work as one result. It keeps the first one's return values, and the last one's failure.
fn add(whole: &mut proto::Outcome, part: proto::Outcome) {
    whole.changed |= part.changed;
    whole.failed |= part.failed;
    whole.msg = if part.failed { part.msg } else { whole.msg.take().or(part.msg) };
    whole.warnings.extend(part.warnings);
    whole.diffs.extend(part.diffs);
    whole.effects.extend(part.effects);
    if let Some(own) = part.outlook {
        let outlook = whole.outlook.get_or_insert_default();
        outlook.needs.extend(own.needs);
        outlook.premises.extend(own.premises);
    }
    whole.detail = whole.detail.take().or(part.detail);
}

/// A preview of what cannot be looked at yet.
fn foreseen(reason: String) -> proto::Outcome {
    let effect = proto::Effect { kind: proto::effect::Kind::Unknown.into(), reason, ..Default::default() };
    proto::Outcome { changed: true, effects: vec![effect], ..Default::default() }
}

/// The result, with what `--pin` stores in place of the task: no token, and nothing that the healer could act on.
async fn conclude(
    context: &ClusterContext<'_>,
    outcome: proto::Outcome,
    membership: proto::KubeadmMembership,
) -> Result<TaskResult, Stop> {
    let notes = context.note_instead(task::Module::KubeadmMembership(membership)).await?;
    Ok(TaskResult { notes, ..TaskResult::from_outcome(outcome)? })
}

/// What `--pin` lists for an act that is done once, such as an upgrade.
async fn uncovered(context: &ClusterContext<'_>) -> Result<Vec<Note>, Stop> {
    context.note_instead(task::Module::KubeadmStep(proto::KubeadmStep::default())).await
}

/// Restarts a unit whose file may have changed.
fn restart(unit: &str) -> task::Module {
    let state = Some(proto::UnitState::Restarted.into());
    task::Module::Systemd(proto::Systemd {
        name: Some(unit.into()),
        state,
        daemon_reload: Some(true),
        ..Default::default()
    })
}
