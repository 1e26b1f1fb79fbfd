//! Chooses which cursors advance.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use hostwright_common::fault::{Fault, Outcome};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Value};
use hostwright_playbook::{Strategy, Task};
use hostwright_proto::module_spec::Flow;
use indexmap::IndexMap;
use tokio::task::JoinSet;

use crate::batch::{Batch, Ending, Launch};
use crate::cursor::Cursor;
use crate::event::Event;
use crate::result::{Status, TaskResult};
use crate::task;

/// Where hosts would go next, by position. Each has its place in the batch, and its cursor once it has moved there.
type Waiting = BTreeMap<Vec<(usize, usize)>, Vec<(usize, Cursor, Arc<Task>)>>;

/// The hosts at one task under `free`, and those that wait for its `throttle`.
#[derive(Default)]
struct Turns {
    running: usize,
    held_back: VecDeque<Name>,
}

/// Whether a task acts for the whole play, and so runs on one host only, even without `run_once`.
fn acts_for_all(task: &Task) -> bool {
    task.spec().acts_for_all || steers_all(task)
}

fn steers_all(task: &Task) -> bool {
    let action = task.meta_action().and_then(Value::as_str).unwrap_or_default();
    let is_per_host = ["noop", "flush_handlers", "reset_connection", "end_host", "end_role"].contains(&action);
    task.flow() == Flow::Meta && !is_per_host
}

async fn next<T: 'static>(running: &mut JoinSet<T>) -> Outcome<Option<T>> {
    running.join_next().await.transpose().map_err(stopped_by_bug)
}

fn stopped_by_bug(how: impl Display) -> Fault {
    Fault::failed(Error::new(format!("a bug in hostwright stopped a task: {how}")))
}

impl Batch<'_> {
    /// Every host that is at the earliest task runs it. The results are committed together, in the hosts' order.
    pub(crate) async fn run_in_lockstep(&mut self) -> Outcome<()> {
        let (mut waiting, mut moved) = (Waiting::new(), Vec::from_iter(self.cursors.keys().cloned()));
        while self.ending.is_none() {
            self.line_up(&moved, &mut waiting);
            let Some((task, hosts)) = self.earliest(&mut waiting) else { break };
            moved.clone_from(&hosts);
            let launch = self.launch(task, &hosts[0])?;
            if !self.is_wanted(&launch) {
                hosts.iter().for_each(|host| self.cursors[host].pass());
                continue;
            }
            self.run.shared.reporter.report(&Event::Task { heading: &launch.heading });
            let (runners, followers) =
                hosts.split_at(if launch.run_once || acts_for_all(&launch.task) { 1 } else { hosts.len() });

            let results = self.run_together(&launch, runners).await?;

            let is_lost =
                |result: &TaskResult| matches!(result.status, Status::Failed | Status::Unreachable) && !result.ignored;
            let mut lost: HashSet<Name> =
                results.iter().filter(|(_, result)| is_lost(result)).map(|(host, _)| host.clone()).collect();
            let task_failed = results.iter().any(|(_, result)| result.status == Status::Failed);
            let handlers_before = self.handlers.count();
            lost.extend(self.commit(&launch, results, followers)?);
            let has_spread = !lost.is_empty() && self.spread_failure(&launch, &lost, task_failed);
            if has_spread || steers_all(&launch.task) || self.handlers.count() != handlers_before {
                // The hosts that were waiting may now go elsewhere.
                (waiting, moved) = (Waiting::new(), self.cursors.keys().cloned().collect());
                self.recheck_all_hosts();
            }
        }
        Ok(())
    }

    /// The results are in the hosts' order.
    async fn run_together(&mut self, launch: &Launch, hosts: &[Name]) -> Outcome<Vec<(Name, TaskResult)>> {
        // This thread would only wait, and waking another takes longer than most tasks of a converged run.
        let own = hosts.first().filter(|_| hosts.len() <= launch.throttle).map(|host| self.job(launch, host));
        let (mut running, mut results) = (JoinSet::new(), Vec::new());
        for (order, host) in hosts.iter().enumerate().skip(usize::from(own.is_some())) {
            if running.len() >= launch.throttle {
                results.extend(next(&mut running).await?);
            }
            let work = task::run(self.job(launch, host));
            running.spawn(async move { (order, work.await) });
        }
        if let Some(job) = own {
            let ended = AssertUnwindSafe(Box::pin(task::run(job))).catch_unwind().await;
            results.push((0, ended.map_err(|_| stopped_by_bug("it panicked"))?));
        }
        while let Some(result) = next(&mut running).await? {
            results.push(result);
        }
        results.sort_by_key(|(order, _)| *order);
        Ok(results.into_iter().map(|(order, result)| (hosts[order].clone(), result)).collect())
    }

    fn line_up(&mut self, hosts: &[Name], waiting: &mut Waiting) {
        for host in hosts {
            let Some(place) = self.cursors.get_index_of(host) else { continue };
            match self.peek(host) {
                (cursor, Some(task)) => waiting.entry(cursor.position()).or_default().push((place, cursor, task)),
                (cursor, None) => self.cursors[place] = cursor,
            }
        }
    }

    /// Moves the hosts that are furthest behind to their task.
    fn earliest(&mut self, waiting: &mut Waiting) -> Option<(Arc<Task>, Vec<Name>)> {
        let (_, mut earliest) = waiting.pop_first()?;
        earliest.sort_by_key(|(place, ..)| *place);
        let task = earliest.first()?.2.clone();
        let mut hosts = Vec::new();
        for (place, mut cursor, _) in earliest {
            cursor.begin();
            self.cursors[place] = cursor;
            hosts.push(self.cursors.get_index(place)?.0.clone());
        }
        Some((task, hosts))
    }

    /// Applies `any_errors_fatal` and `max_fail_percentage` after some hosts were lost. Returns whether either struck.
    fn spread_failure(&mut self, launch: &Launch, lost: &HashSet<Name>, task_failed: bool) -> bool {
        if !launch.any_errors_fatal && !launch.run_once && self.max_fail_percentage.is_none() {
            return false;
        }
        let others: Vec<Name> =
            self.cursors.keys().filter(|host| !lost.contains(*host) && self.is_in_play(host)).cloned().collect();
        if launch.any_errors_fatal || launch.run_once {
            // After `run_once`, Ansible fails the other hosts twice, which takes them past the nearest `rescue`.
            for _ in 0..1 + usize::from(launch.run_once && task_failed) {
                others.iter().for_each(|host| self.cursors[host].fail());
            }
            return true;
        }
        let failed =
            self.cursors.iter().filter(|(host, cursor)| cursor.is_doomed() && !self.run.failed.contains(*host));
        let failed = failed.filter(|(host, _)| self.peek(host).1.is_none()).count();
        if self.is_over_threshold(failed) {
            others.iter().for_each(|host| self.cursors[host].abort());
            self.run.shared.reporter.report(&Event::NoHostsLeft);
            self.ending = Some(Ending::Abort);
        }
        self.ending.is_some()
    }

    /// Each host goes on as soon as its own task is over.
    pub(crate) async fn run_freely(&mut self) -> Outcome<()> {
        let forks = self.run.world.project.config.forks();
        let mut idle: VecDeque<Name> = self.cursors.keys().cloned().collect();
        let mut running = JoinSet::new();
        let mut turns = IndexMap::<String, Turns>::new();
        loop {
            while running.len() < forks && self.ending.is_none() {
                let Some(host) = idle.pop_front() else { break };
                let (mut cursor, task) = self.peek(&host);
                let Some(task) = task else {
                    self.cursors[&host] = cursor;
                    continue;
                };
                let launch = self.launch(task, &host)?;
                let turns = turns.entry(launch.task.pos.to_string()).or_default();
                if turns.running >= launch.throttle {
                    turns.held_back.push_back(host);
                    continue;
                }
                cursor.begin();
                self.cursors[&host] = cursor;
                if !self.is_wanted(&launch) {
                    self.cursors[&host].pass();
                    idle.push_front(host);
                    continue;
                }
                self.warn_of_lockstep_keywords(&launch)?;
                turns.running += 1;
                let work = task::run(self.job(&launch, &host));
                running.spawn(async move { (launch, host, work.await) });
            }

            let Some((launch, host, result)) = next(&mut running).await? else {
                // A host that got its turn may have gone elsewhere, and so have passed it to none.
                idle.extend(turns.drain(..).flat_map(|(_, turns)| turns.held_back));
                if idle.is_empty() || self.ending.is_some() {
                    return Ok(());
                }
                continue;
            };
            let turns = turns.entry(launch.task.pos.to_string()).or_default();
            turns.running -= 1;
            if let Some(next) = turns.held_back.pop_front() {
                idle.push_front(next);
            }
            self.commit(&launch, vec![(host.clone(), result)], &[])?;
            // A pinned host keeps its fork until it has finished the play.
            if self.strategy == Strategy::HostPinned { idle.push_front(host) } else { idle.push_back(host) }
        }
    }

    fn warn_of_lockstep_keywords(&self, launch: &Launch) -> Outcome<()> {
        let Launch { task, run_once, any_errors_fatal, .. } = launch;
        if task.spec().acts_for_all {
            let error = Error::new(format!(
                "{} acts for all hosts at once, so it needs the linear strategy",
                task.written_action
            ));
            return Err(Fault::failed(error.at(&task.pos)));
        }
        let keywords = [
            (*run_once, "run_once"),
            (*any_errors_fatal, "any_errors_fatal"),
            (self.max_fail_percentage.is_some(), "max_fail_percentage"),
        ];
        for (_, keyword) in keywords.into_iter().filter(|(used, _)| *used) {
            self.run.shared.screen.warn(&Error::new(format!("`{keyword}` has no effect outside the linear strategy")));
        }
        Ok(())
    }
}
