//! The modules that make and change a cluster: what takes more than one host.
//!
//! Each host decides about itself. The controller brings it what a control plane knows of the cluster, has `peer`
//! control planes honour a token while it joins, and gives control planes their `turns`.
//!
//! For an `upgrade`, or for a node to `leave`, the controller decides. It has a `view` of the cluster through its
//! `control` planes, and keeps a `journal` of the steps, such as a `drain` or a `snapshot`.

mod budgets;
mod control;
mod drain;
mod init;
mod join;
mod journal;
mod leave;
pub(super) mod peer;
mod rejoin;
mod snapshot;
mod turns;
mod upgrade;
mod view;

use hostwright_proto::{self as proto, task};
pub(super) use init::init;
pub(super) use join::join;
pub(super) use snapshot::snapshot;
pub(crate) use turns::Turns;
pub(super) use upgrade::upgrade;

use super::host;
use crate::engine::{Connection, Step, Stop, TaskResult};
use crate::pinning::Note;

/// The parts of one task's work as one result. It keeps the first one's return values, and the last one's failure.
fn add(whole: &mut proto::Outcome, part: proto::Outcome) {
    whole.changed |= part.changed;
    whole.failed |= part.failed;
    whole.msg = if part.failed { part.msg } else { whole.msg.take().or(part.msg) };
    whole.warnings.extend(part.warnings);
    whole.diffs.extend(part.diffs);
    whole.detail = whole.detail.take().or(part.detail);
}

/// A preview of what cannot be looked at yet.
fn foreseen(warning: String) -> proto::Outcome {
    proto::Outcome { changed: true, warnings: vec![warning], ..Default::default() }
}

/// The result, with what `--pin` stores in place of the task: no token, and nothing that the healer could act on.
async fn conclude(
    step: &Step<'_>,
    outcome: proto::Outcome,
    membership: proto::KubeadmMembership,
) -> Result<TaskResult, Stop> {
    let run = host::request(step, proto::Task { module: Some(task::Module::KubeadmMembership(membership)) })?;
    let note = Note::of(step, &Connection::of(step)?, &run, &host::Offer::new()).await?;
    Ok(TaskResult { notes: Vec::from_iter(note), ..host::to_result(outcome)? })
}

/// What `--pin` lists for a deed.
async fn uncovered(step: &Step<'_>) -> Result<Option<Note>, Stop> {
    let deed = proto::Task { module: Some(task::Module::KubeadmStep(proto::KubeadmStep::default())) };
    Note::of(step, &Connection::of(step)?, &host::request(step, deed)?, &host::Offer::new()).await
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
