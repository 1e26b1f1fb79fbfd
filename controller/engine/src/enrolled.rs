//! The run's sessions with enrolled hosts, and the handlers that those hosts say are owed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::join_all;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_playbook::Task;
use hostwright_proto::{self as proto, Admitted, Become, Finish, Intention, Notifications, Notified, reply, request};
use hostwright_transport::{Answer, Call, Link, Target};
use indexmap::IndexMap;

use crate::holder::holder;
use crate::result::Stop;
use crate::shared::Shared;

#[derive(Default)]
pub(crate) struct Enrolled(Mutex<State>);

#[derive(Default)]
pub(crate) struct State {
    /// The users that tasks ran as on each connection, with a name of its host.
    sessions: IndexMap<Target, (Name, Vec<Option<Become>>)>,
    pub(crate) accounts: HashMap<Name, Account>,
}

/// One host's owed handlers.
pub(crate) struct Account {
    pub(crate) target: Target,
    /// From earlier runs. No play of this run has taken them on yet.
    pub(crate) inherited: Vec<Notified>,
    /// The handlers of those that a play has taken on, until it reaches them.
    pub(crate) taken_on: Vec<Arc<Task>>,
    /// What the host may have on record for the current play.
    pub(crate) recorded: Vec<Notified>,
    /// What the tasks that have changed nothing so far would have it record.
    pub(crate) announced: Vec<Notified>,
}

impl Enrolled {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// At a host's first task in a play with handlers, asks what it is owed.
    pub(crate) async fn open_account(&self, shared: &Shared, host: &Name, (target, link): (&Target, &Link)) {
        if self.state().accounts.contains_key(host) {
            return;
        }
        let inherited = amend(shared, host, link, Notifications::default()).await.unwrap_or_default();
        let account = Account {
            target: target.clone(),
            inherited,
            taken_on: Vec::new(),
            recorded: Vec::new(),
            announced: Vec::new(),
        };
        self.state().accounts.insert(host.clone(), account);
    }

    /// For each task that is about to be sent to its own host.
    pub(crate) fn note(&self, host: &Name, target: &Target, identity: Option<&Become>, run: &proto::Run) {
        let mut state = self.state();
        if let Some(account) = state.accounts.get_mut(host) {
            account.target.clone_from(target);
            account.announced.extend(run.notifies.iter().cloned());
        }
        if !run.preview {
            if !state.sessions.contains_key(target) {
                state.sessions.insert(target.clone(), (host.clone(), Vec::new()));
            }
            let (_, users) = &mut state.sessions[target];
            if !users.iter().any(|known| known.as_ref() == identity) {
                users.push(identity.cloned());
            }
        }
    }

    /// Has the hosts, or one, suspend what the run has left different, and shows their warnings. A session that is
    /// gone has done that by itself.
    pub(crate) async fn finish(&self, shared: &Shared, intention: Option<Intention>, only: Option<&Target>) {
        let is_meant = |target: &Target| only.is_none_or(|only| only == target);
        let sessions = Vec::from_iter(self.state().sessions.extract_if(.., |target, _| is_meant(target)));
        let said = Finish { holder: Some(holder()), intention };
        let finish = async |(target, (host, users)): (Target, (Name, Vec<Option<Become>>))| {
            let Some(link) = shared.connections.open(&target) else { return };
            for identity in users {
                let answer = ask(&link, identity, request::Kind::Finish(said.clone())).await;
                answer.into_iter().flat_map(|answer| answer.warnings).for_each(|warning| warn(shared, &host, &warning));
            }
        };
        join_all(sessions.into_iter().map(finish)).await;
    }
}

fn warn(shared: &Shared, host: &Name, warning: &str) {
    shared.screen.warn(&Error::new(format!("{host}: {}", hostwright_agent::report::one_line(warning))));
}

async fn ask(link: &Link, identity: Option<Become>, request: request::Kind) -> Result<Admitted, Stop> {
    match link.call(Call::new(request, identity)).await? {
        Answer::Outcome(outcome) => Err(Error::new(outcome.msg()).into()),
        Answer::Other(ref reply) if let reply::Kind::Admitted(admitted) = &**reply => Ok(admitted.clone()),
        _ => Err(Answer::unasked().into()),
    }
}

/// Changes the host's list of owed handlers, and returns it. It warns if it cannot.
pub(crate) async fn amend(shared: &Shared, host: &Name, link: &Link, changes: Notifications) -> Option<Vec<Notified>> {
    let cause = match ask(link, None, request::Kind::Notifications(changes)).await {
        Ok(Admitted { owed, refusal: None, warnings, .. }) if warnings.is_empty() => return Some(owed),
        Ok(Admitted { refusal, .. }) => refusal.unwrap_or_else(|| "the resident agent did not answer".into()),
        Err(Stop::Failed(error)) => error.message().to_string(),
        Err(Stop::Unreachable(_)) => return None,
    };
    warn(shared, host, &format!("cannot keep track of the handlers that runs owe: {cause}"));
    None
}
