//! `--undo-on-failure`, and the end of a run's record on the hosts that are not enrolled.

use futures_util::future::join_all;
use hostwright_common::config::Setting;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_proto::{HistoryAnswer, Operation, Record, history};
use hostwright_transport::Target;

use super::{Store, ask, undo_of};
use crate::event::Event;
use crate::holder::holder;
use crate::result::Stop;
use crate::run::Run;

/// What came of an undo on one host.
pub type Undone = (Name, Result<HistoryAnswer, Stop>);

impl Run {
    /// Takes the run back on those of the hosts that are lost, once for each.
    pub(crate) async fn undo_failures(&mut self, hosts: impl IntoIterator<Item = Name>) {
        if !self.shared.options.undoes_on_failure {
            return;
        }
        let is_due = |host: &Name| {
            let state = self.shared.history.state();
            let has_worked = state.stores.contains_key(host) || state.elsewhere.contains_key(host);
            has_worked && self.is_lost(host) && !self.undone.contains_key(host)
        };
        let due = Vec::from_iter(hosts.into_iter().filter(is_due));
        if due.is_empty() {
            return;
        }
        let run = holder().run;
        let operation = self.shared.history.undo.get_or_init(|| undo_of(&run));
        let this = &*self;
        let answers = join_all(due.iter().map(|host| this.undo_on(host, operation))).await;
        let hosts = Vec::from_iter(due.into_iter().zip(answers));
        self.shared.reporter.report(&Event::Undo { run: &run, hosts: &hosts });
        self.undone.extend(hosts.into_iter().map(|(host, answer)| (host, answer.as_ref().is_ok_and(is_complete))));
    }

    pub(crate) fn is_taken_back(&self, host: &Name) -> bool {
        self.undone.get(host) == Some(&true)
    }

    fn is_lost(&self, host: &Name) -> bool {
        self.failed.contains(host) || self.unreachable.contains(host)
    }

    async fn undo_on(&self, host: &Name, operation: &Operation) -> Result<HistoryAnswer, Stop> {
        let (stores, elsewhere) = {
            let state = self.shared.history.state();
            (state.stores.get(host).cloned().unwrap_or_default(), state.elsewhere.get(host).cloned())
        };
        let mut whole = HistoryAnswer { staying: elsewhere.into_iter().flatten().collect(), ..Default::default() };
        for store in stores.iter().rev() {
            let Some(answer) = self.undo_in(store, operation).await? else { continue };
            whole.effects.extend(answer.effects);
            whole.diffs.extend(answer.diffs);
            whole.staying.extend(answer.staying);
            whole.refusals.extend(answer.refusals);
            whole.failures.extend(answer.failures);
            whole.warnings.extend(answer.warnings);
            if !is_complete(&whole) {
                break;
            }
        }
        Ok(whole)
    }

    /// None if the run has changed nothing there.
    async fn undo_in(&self, store: &Store, operation: &Operation) -> Result<Option<HistoryAnswer>, Stop> {
        let (link, keeper) = (self.shared.connections.link(&store.target).await?, store.keeper.clone()?);
        let list = history::List { id: operation.undoes.clone(), ..Default::default() };
        let is_in_force = |record: &Record| {
            record.undone_by.is_empty() && record.operation.as_ref().is_some_and(|run| run.id == operation.undoes)
        };
        if !ask(&link, keeper.clone(), history::Verb::List(list)).await?.records.iter().any(is_in_force) {
            return Ok(None);
        }
        if let Some(other) = self.survivor_at(&store.target) {
            let refusals = vec![format!("its record is also that of {other}, which has not failed")];
            return Ok(Some(HistoryAnswer { refusals, ..Default::default() }));
        }
        let holder = holder();
        let undo = history::Undo {
            operation: Some(operation.clone()),
            preview: false,
            diff: self.world.project.config.flag(Setting::DiffAlways),
            holder_run: holder.run,
            holder_description: holder.description,
        };
        crate::ahead::disturb();
        ask(&link, keeper, history::Verb::Undo(undo)).await.map(Some)
    }

    /// Hosts that share a machine, as under `connection: local`, also share the run's record there.
    fn survivor_at(&self, target: &Target) -> Option<Name> {
        let state = self.shared.history.state();
        let is_there = |stores: &[Store]| stores.iter().any(|store| is_same_machine(&store.target, target));
        let sharing = state.stores.iter().filter(|(host, stores)| !self.is_lost(host) && is_there(stores));
        sharing.map(|(host, _)| host).min().cloned()
    }

    /// Without `--history`, a record stays only where an undo has not got to its end, so that `undo` can go on.
    pub(crate) async fn close_records(&self) {
        let stores = std::mem::take(&mut self.shared.history.state().stores);
        let unfinished = stores.iter().filter(|(host, _)| self.undone.get(*host) == Some(&false));
        let unfinished = Vec::from_iter(unfinished.flat_map(|(_, stores)| stores).map(|store| &store.target));
        let close = async |host: &Name, store: &Store| {
            let link = match self.unreachable.contains(host) {
                true => self.shared.connections.open(&store.target),
                false => Some(self.shared.connections.link(&store.target).await?),
            };
            let Some(link) = link else { return Ok(()) };
            let is_needed = unfinished.iter().any(|target| is_same_machine(target, &store.target));
            let close = history::Close { id: holder().run, forget: !self.shared.options.keeps_history && !is_needed };
            ask(&link, store.keeper.clone()?, history::Verb::Close(close)).await.map(drop)
        };
        let closed = stores.iter().map(async |(host, stores)| {
            for store in stores.iter().filter(|store| !store.is_enrolled) {
                if let Err(stop) = close(host, store).await {
                    let warning = format!("{host}: cannot close the run's record: {}", stop.cause());
                    self.shared.screen.warn(&Error::new(warning));
                }
            }
        });
        join_all(closed).await;
    }
}

fn is_same_machine(one: &Target, other: &Target) -> bool {
    one == other || matches!((one, other), (Target::Local { .. }, Target::Local { .. }))
}

fn is_complete(answer: &HistoryAnswer) -> bool {
    answer.refusals.is_empty() && answer.failures.is_empty()
}
