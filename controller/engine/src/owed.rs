//! Handlers that were notified and did not run. An enrolled host remembers them for the next run of their playbook.
//!
//! The host writes a notification down before the task changes anything, so none is lost with the controller or the
//! connection. At the end of a batch, the list is corrected to what is really still owed.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use hostwright_inventory::Name;
use hostwright_lang::Error;
use hostwright_playbook::Keyword;
use hostwright_proto::{Notifications, Notified};
use hostwright_transport::Target;

use crate::batch::{Batch, Launch};
use crate::enrolled;
use crate::event::Event;
use crate::result::{Status, TaskResult};
use crate::run::Run;
use crate::shared::Shared;

impl Batch<'_> {
    /// After each task. A debt is due at the next flush once a task that notifies it has been passed, and else at the
    /// play's last. So no restart comes before the work that the earlier run did not get to.
    pub(crate) fn take_on_debts(&mut self, launch: &Launch, host: &Name, result: &TaskResult) {
        let shared = self.run.shared.clone();
        let mut state = shared.enrolled.state();
        let Some(account) = state.accounts.get_mut(host) else { return };
        let announced = std::mem::take(&mut account.announced);
        let may_hide_a_change = launch.task.context.has(Keyword::ChangedWhen);
        if result.changed || result.status != Status::Ok || may_hide_a_change {
            account.recorded.extend(announced);
        }
        let (stage, cursor) = (&self.stage, &mut self.cursors[host]);
        let is_renamed = |debt: &Notified| {
            !self.run.stages.iter().any(|other| (&other.file, &other.play) == (&debt.playbook, &debt.play))
        };
        let is_ours = |debt: &mut Notified| {
            debt.playbook == stage.file
                && (debt.play == stage.play || is_renamed(debt))
                && !self.handlers.answering(&debt.notification).is_empty()
        };
        for debt in account.inherited.extract_if(.., is_ours) {
            cursor.carry(&debt.notification);
            account.taken_on.extend(
                self.handlers.answering(&debt.notification).into_iter().map(|index| self.handlers.get(index).clone()),
            );
            let text =
                format!("{host} is still owed the handler '{}', which an earlier run notified", debt.notification);
            shared.reporter.report(&Event::Notice { heading: &launch.heading, text: &text });
            account.recorded.push(debt);
        }
        let was_owed = account.taken_on.extract_if(.., |handler| Arc::ptr_eq(handler, &launch.task)).count() > 0;
        if was_owed && result.status == Status::Skipped {
            let text = format!("{host} was owed the handler '{}', which this run skips", launch.heading.title);
            shared.screen.warn(&Error::new(text).at(&launch.task.pos).hint("do by hand what it would have done"));
        }
        // The earlier items of such a loop will find nothing to do next time.
        let is_lost = matches!(result.status, Status::Failed | Status::Unreachable) && !result.ignored;
        let is_half_done = is_lost && launch.task.repeat.is_some() && result.changed && !cursor.would_be_rescued();
        for name in result.notify.iter().map(ToString::to_string) {
            if result.status == Status::Ok {
                cursor.make_due(&name, &self.handlers);
            } else if is_half_done {
                cursor.carry(&name);
            }
        }
    }

    /// Returns the hosts that will remember.
    pub(crate) async fn record_debts(&mut self) -> HashSet<Name> {
        let (shared, mut remembered, mut wanted) = (&self.run.shared, HashSet::new(), Vec::new());
        if !shared.options.check {
            for (host, cursor) in &self.cursors {
                let mut state = shared.enrolled.state();
                let Some(account) = state.accounts.get_mut(host) else { continue };
                let mut settled = std::mem::take(&mut account.recorded);
                if self.run.is_taken_back(host) {
                    // Only an earlier run's debts have a time, and those still stand.
                    let earlier = settled.extract_if(.., |debt| debt.since != 0);
                    let earlier = Vec::from_iter(earlier.chain(account.inherited.iter().cloned()));
                    settled.retain(|debt| !earlier.iter().any(|other| is_same_debt(debt, other)));
                    if !settled.is_empty() {
                        wanted.push((
                            host.clone(),
                            account.target.clone(),
                            Notifications { owed: Vec::new(), settled },
                        ));
                    }
                    continue;
                }
                if self.run.unreachable.contains(host) {
                    remembered.insert(host.clone());
                    continue;
                }
                let debts = cursor.debts(&self.handlers, self.ending.is_some() || self.ended.contains(host));
                let names = debts.into_iter().filter_map(|index| self.handlers.notification_for(index));
                let owed = Vec::from_iter(names.map(|name| self.stage.notified(name, &shared.screen)));
                if !owed.is_empty() || !settled.is_empty() {
                    wanted.push((host.clone(), account.target.clone(), Notifications { owed, settled }));
                }
            }
        }
        remembered.extend(amend_all(shared, wanted).await);
        remembered
    }
}

impl Run {
    /// Where a whole run has succeeded and met no handler of a debt's name, no later one will.
    pub(crate) async fn drop_stale_debts(&self) {
        if self.shared.options.check || self.shared.options.is_partial {
            return;
        }
        let mut wanted = Vec::new();
        for (host, account) in &mut self.shared.enrolled.state().accounts {
            if self.failed.contains(host) || self.unreachable.contains(host) {
                continue;
            }
            let is_ours = |debt: &mut Notified| self.stages.iter().any(|stage| stage.file == debt.playbook);
            let settled = Vec::from_iter(account.inherited.extract_if(.., is_ours));
            for Notified { title, playbook, .. } in &settled {
                let title = hostwright_agent::report::one_line(title);
                let text =
                    format!("{host} was owed the handler '{title}', which this run of {playbook} has not loaded");
                self.shared.screen.warn(&Error::new(text).hint("do by hand what that handler did"));
            }
            if !settled.is_empty() {
                wanted.push((host.clone(), account.target.clone(), Notifications { owed: Vec::new(), settled }));
            }
        }
        amend_all(&self.shared, wanted).await;
    }
}

fn is_same_debt(one: &Notified, other: &Notified) -> bool {
    (&one.playbook, &one.play, &one.notification) == (&other.playbook, &other.play, &other.notification)
}

/// Returns the hosts where it worked.
async fn amend_all(shared: &Shared, wanted: Vec<(Name, Target, Notifications)>) -> Vec<Name> {
    let amend = async |(host, target, changes): (Name, Target, Notifications)| {
        let link = shared.connections.link(&target).await.ok()?;
        enrolled::amend(shared, &host, &link, changes).await.map(|_| host)
    };
    join_all(wanted.into_iter().map(amend)).await.into_iter().flatten().collect()
}
