//! Asks each machine that a run reaches about the plan, once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hostwright_engine::{Passing, Stop, check_vocabulary};
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::{Become, PlanAnswer, PlanQuery, reply, request};
use hostwright_transport::{Answer, Call};
use tokio::sync::OnceCell;

#[derive(Clone)]
pub(super) struct Machine {
    pub(super) answer: PlanAnswer,
    /// It is the controller, which in a pipeline is another machine for each job.
    pub(super) is_local: bool,
}

/// By the inventory's name for each.
pub(super) struct Machines {
    query: PlanQuery,
    met: Mutex<BTreeMap<Name, Arc<OnceCell<Machine>>>>,
}

impl Machines {
    pub(super) fn new(plan_id: &str, applier: Option<String>) -> Self {
        Self { query: PlanQuery { plan_id: plan_id.into(), applier, paths: Vec::new() }, met: Mutex::default() }
    }

    pub(super) fn plan_id(&self) -> &str {
        &self.query.plan_id
    }

    fn met(&self) -> MutexGuard<'_, BTreeMap<Name, Arc<OnceCell<Machine>>>> {
        self.met.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn meet(&self, request: Passing<'_>) -> Result<Machine, Stop> {
        let cell = self.met().entry(request.context.target().clone()).or_default().clone();
        let first =
            async || Ok(Machine { answer: ask(request, self.query.clone(), None).await?, is_local: request.is_local });
        cell.get_or_try_init(first).await.cloned()
    }

    pub(super) fn get(&self, name: &Name) -> Option<Machine> {
        self.met().get(name)?.get().cloned()
    }

    pub(super) fn all(&self) -> BTreeMap<Name, Machine> {
        self.met().iter().filter_map(|(name, cell)| Some((name.clone(), cell.get()?.clone()))).collect()
    }
}

pub(super) async fn ask(request: Passing<'_>, query: PlanQuery, identity: Option<Become>) -> Result<PlanAnswer, Stop> {
    let query = request::Kind::PlanQuery(query);
    check_vocabulary(request.link, &query)?;
    match request.link.call(Call::new(query, identity)).await? {
        Answer::Other(ref reply) if let reply::Kind::PlanAnswer(answer) = &**reply => Ok(answer.clone()),
        Answer::Outcome(outcome) if outcome.failed => Err(Error::new(outcome.msg()).into()),
        _ => Err(Answer::unasked().into()),
    }
}

/// What the controller's own machine would answer.
pub(super) fn key_of_controller(plan_id: &str) -> Result<Vec<u8>, Error> {
    let answer = hostwright_agent::plans::answer(&PlanQuery { plan_id: plan_id.into(), ..PlanQuery::default() });
    answer.map(|answer| answer.key).map_err(|error| Error::new(error.to_string()))
}
