//! The run's part in its hosts' histories.
//!
//! `recording` tells a host what to record with each task. `undo` takes the run back on hosts that fail.

mod recording;
mod undo;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use futures_util::FutureExt;
use futures_util::future::{self, BoxFuture};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Result};
use hostwright_proto::{self as proto, Become, HistoryAnswer, Operation, history, operation, reply, request};
use hostwright_transport::{Answer, Call, Link, Target};
use indexmap::IndexSet;
use tokio::sync::OnceCell;

pub use recording::secrets_sent;
pub use undo::Undone;

use crate::checkout::{Checkout, name_in_project};
use crate::holder;
use crate::result::Stop;
use crate::shared::Shared;

type FindingOrigin = future::Shared<BoxFuture<'static, Arc<Origin>>>;

#[derive(Default)]
pub(crate) struct History {
    operation: OnceLock<Operation>,
    origin: OnceLock<FindingOrigin>,
    /// One operation undoes the run on all hosts that fail.
    undo: OnceLock<Operation>,
    state: Mutex<State>,
}

/// Who makes the run, and from what.
pub struct Origin {
    pub operation: Operation,
    pub checkout: Checkout,
}

#[derive(Default)]
struct State {
    /// With `--history` or `--undo-on-failure`.
    stores: HashMap<Name, Vec<Store>>,
    /// For each session with a host that is not enrolled: whether root keeps what its other users record.
    root_keeps: HashMap<u64, Arc<OnceCell<bool>>>,
    unjudged: HashMap<Name, recording::Unjudged>,
    /// With `--undo-on-failure`: each host's tasks that have changed another machine.
    elsewhere: HashMap<Name, IndexSet<String>>,
}

/// Where a host's part of the run is recorded.
#[derive(Clone)]
struct Store {
    target: Target,
    /// How to become the user who serves it.
    keeper: Result<Option<Become>>,
    is_enrolled: bool,
}

impl History {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shared {
    pub async fn origin(&self) -> Arc<Origin> {
        self.start_finding_origin().clone().await
    }

    /// Git can take longer than all of a converged run, so it is only asked when its answer is needed.
    fn has_asked_git(&self) -> bool {
        self.history.origin.get().is_some()
    }

    fn operation_without_commit(&self) -> &Operation {
        self.history.operation.get_or_init(|| Operation {
            playbooks: self.options.playbooks.iter().map(|playbook| name_in_project(playbook)).collect(),
            ..holder::run_operation()
        })
    }

    /// Has Git work in the background.
    pub(crate) fn start_finding_origin(&self) -> &FindingOrigin {
        self.history.origin.get_or_init(|| {
            let (playbook, with_relatives) = (self.options.playbooks.first().cloned(), self.options.pins);
            let found = tokio::task::spawn_blocking(move || Some(Checkout::of(&playbook?, with_relatives)));
            let operation = self.operation_without_commit().clone();
            let origin = async move {
                let checkout = found.await.ok().flatten().unwrap_or_default();
                let operation = Operation { commit: checkout.commit.clone(), is_dirty: checkout.is_dirty, ..operation };
                Arc::new(Origin { operation, checkout })
            };
            origin.boxed().shared()
        })
    }
}

/// A new undo of the operation with this id.
pub fn undo_of(id: &str) -> Operation {
    Operation { kind: operation::Kind::Undo.into(), undoes: id.into(), ..holder::new_operation() }
}

/// As people see an operation's id, or a commit's.
pub fn short_id(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

pub fn keeps_history(link: &Link) -> bool {
    link.foreign_vocabulary().is_none_or(|(_, words)| words.contains("Run.recording"))
}

fn too_old(link: &Link) -> Error {
    let version = link.foreign_vocabulary().map_or("", |(version, _)| version);
    Error::new(format!("the host's agent ({version}) keeps no history")).hint(crate::send::how_to_upgrade(link))
}

pub(crate) async fn ask(
    link: &Link,
    identity: Option<Become>,
    verb: history::Verb,
) -> std::result::Result<HistoryAnswer, Stop> {
    if !keeps_history(link) {
        return Err(too_old(link).into());
    }
    let request = request::Kind::History(proto::History { verb: Some(verb) });
    crate::send::check_vocabulary(link, &request)?;
    match link.call(Call::new(request, identity)).await? {
        Answer::Outcome(outcome) if outcome.failed => Err(Error::new(outcome.msg()).into()),
        Answer::Other(reply) => match *reply {
            reply::Kind::History(answer) => Ok(answer),
            _ => Err(Answer::unasked().into()),
        },
        _ => Err(Answer::unasked().into()),
    }
}
