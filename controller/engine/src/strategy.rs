//! Chooses which cursors advance.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome};
use hostwright_inventory::Name;
use hostwright_lang::{Error, Value};
use hostwright_playbook::{Strategy, Task};
use hostwright_proto::module_spec::Flow;
use tokio::task::JoinSet;

use crate::batch::{Batch, Ending, Launch};
use crate::event::Event;
use crate::result::{Status, TaskResult};
use crate::task;

/// Whether a task acts for the whole play, and so runs on one host only, even without `run_once`.
fn acts_for_all(task: &Task) -> bool {
    let action = task.meta_action().and_then(Value::as_str).unwrap_or_default();
    let is_per_host = ["noop", "flush_handlers", "reset_connection", "end_host", "end_role"].contains(&action);
    task.spec().acts_for_all || (task.flow() == Flow::Meta && !is_per_host)
}

async fn next<T: 'static>(running: &mut JoinSet<T>) -> Outcome<Option<T>> {
    let joined = running.join_next().await.transpose();
    joined.map_err(|error| Fault::failed(Error::new(format!("a bug in hostwright stopped a task: {error}"))))
}

impl Batch<'_> {
    /// Every host that is at the earliest task runs it. The results are committed together, in the hosts' order.
    pub(crate) async fn run_in_lockstep(&mut self) -> Outcome<()> {
        while self.ending.is_none() {
            let Some((task, hosts)) = self.earliest() else { break };
            let launch = self.launch(task, &hosts[0])?;
            if !self.is_wanted(&launch) {
                hosts.iter().for_each(|host| self.cursors[host].pass());
                continue;
            }
            self.run.shared.reporter.report(&Event::Task { heading: &launch.heading });
            let (runners, followers) =
                hosts.split_at(if launch.run_once || acts_for_all(&launch.task) { 1 } else { hosts.len() });

            let (mut running, mut results) = (JoinSet::new(), Vec::new());
            for (order, host) in runners.iter().enumerate() {
                if running.len() >= launch.throttle {
                    results.extend(next(&mut running).await?);
                }
                let work = task::run(self.job(&launch, host));
                running.spawn(async move { (order, work.await) });
            }
            while let Some(result) = next(&mut running).await? {
                results.push(result);
            }
            results.sort_by_key(|(order, _)| *order);
            let results: Vec<_> = results.into_iter().map(|(order, result)| (runners[order].clone(), result)).collect();

            let is_lost =
                |result: &TaskResult| matches!(result.status, Status::Failed | Status::Unreachable) && !result.ignored;
            let mut lost: HashSet<Name> =
                results.iter().filter(|(_, result)| is_lost(result)).map(|(host, _)| host.clone()).collect();
            let task_failed = results.iter().any(|(_, result)| result.status == Status::Failed);
            lost.extend(self.commit(&launch, results, followers)?);
            if !lost.is_empty() {
                self.spread_failure(&launch, &lost, task_failed);
            }
        }
        Ok(())
    }

    /// Moves the hosts that are furthest behind to their task.
    fn earliest(&mut self) -> Option<(Arc<Task>, Vec<Name>)> {
        let mut ahead = Vec::new();
        for host in self.cursors.keys().cloned().collect::<Vec<_>>() {
            match self.peek(&host) {
                (cursor, Some(task)) => ahead.push((cursor.position(), host, cursor, task)),
                (cursor, None) => self.cursors[&host] = cursor,
            }
        }
        let (least, _, _, task) = ahead.iter().min_by_key(|(position, ..)| position)?;
        let (least, task) = (least.clone(), task.clone());
        let mut hosts = Vec::new();
        for (_, host, mut cursor, _) in ahead.into_iter().filter(|(position, ..)| *position == least) {
            cursor.begin();
            self.cursors[&host] = cursor;
            hosts.push(host);
        }
        Some((task, hosts))
    }

    /// Applies `any_errors_fatal` and `max_fail_percentage` after some hosts were lost.
    fn spread_failure(&mut self, launch: &Launch, lost: &HashSet<Name>, task_failed: bool) {
        let others: Vec<Name> =
            self.cursors.keys().filter(|host| !lost.contains(*host) && self.is_in_play(host)).cloned().collect();
        if launch.any_errors_fatal || launch.run_once {
            // After `run_once`, Ansible fails the other hosts twice, which takes them past the nearest `rescue`.
            for _ in 0..1 + usize::from(launch.run_once && task_failed) {
                others.iter().for_each(|host| self.cursors[host].fail());
            }
            return;
        }
        let failed =
            self.cursors.iter().filter(|(host, cursor)| cursor.is_doomed() && !self.run.failed.contains(*host));
        let failed = failed.filter(|(host, _)| self.peek(host).1.is_none()).count();
        if self.is_over_threshold(failed) {
            others.iter().for_each(|host| self.cursors[host].abort());
            self.run.shared.reporter.report(&Event::NoHostsLeft);
            self.ending = Some(Ending::Abort);
        }
    }

    /// Each host goes on as soon as its own task is over.
    pub(crate) async fn run_freely(&mut self) -> Outcome<()> {
        let forks = self.run.world.project.config.number(Setting::Forks).filter(|count| *count > 0);
        let forks = forks.map_or(usize::MAX, |count| count as usize);
        let mut idle: VecDeque<Name> = self.cursors.keys().cloned().collect();
        let mut running = JoinSet::new();
        let mut tasks: Vec<Arc<Task>> = Vec::new();
        loop {
            let mut held_back = Vec::new();
            while running.len() < forks && self.ending.is_none() {
                let Some(host) = idle.pop_front() else { break };
                let (mut cursor, task) = self.peek(&host);
                let Some(task) = task else {
                    self.cursors[&host] = cursor;
                    continue;
                };
                let launch = self.launch(task, &host)?;
                if tasks.iter().filter(|task| task.pos == launch.task.pos).count() >= launch.throttle {
                    held_back.push(host);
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
                tasks.push(launch.task.clone());
                let work = task::run(self.job(&launch, &host));
                running.spawn(async move { (launch, host, work.await) });
            }
            held_back.into_iter().rev().for_each(|host| idle.push_front(host));

            let Some((launch, host, result)) = next(&mut running).await? else { return Ok(()) };
            if let Some(index) = tasks.iter().position(|task| Arc::ptr_eq(task, &launch.task)) {
                tasks.swap_remove(index);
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
