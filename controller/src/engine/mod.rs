//! Runs plays.
//!
//! A [`Run`] owns the [`World`] and goes through the plays, in `serial` batches. A `batch` owns one `cursor` for each
//! host. Its `strategy` picks the cursors that advance and starts a [`Job`] for each, on a snapshot of the world.
//! A job is a loop of [`Step`]s, and changes nothing shared: it returns a [`TaskResult`], which the batch `commit`s.
//! On the way to its host, a step may be answered by what [`ahead`] has asked already.
//! On enrolled hosts, `visits` tells the agent when the run is over, `debts` has it remember handlers that did not
//! run, and `pins` stores the baseline.

pub(crate) mod ahead;
mod batch;
mod commit;
mod connection;
mod cursor;
mod debts;
mod handlers;
mod job;
mod pins;
mod prompt;
mod remote;
mod result;
mod selection;
mod stage;
mod stats;
mod step;
mod strategy;
mod visits;

use std::collections::HashSet;
use std::sync::Arc;

use batch::{Batch, Ending};
pub(crate) use connection::{Connection, become_method, transport};
pub(crate) use handlers::Handlers;
use hostwright_inventory::Name;
use hostwright_lang::{Scope, Value};
use indexmap::IndexMap;
pub(crate) use job::Job;
pub(crate) use remote::{Fleet, Remote};
pub(crate) use result::{Effect, Reach, Status, Stop, TaskResult};
pub(crate) use selection::{Hosts, play_title};
pub(crate) use stage::Stage;
pub(crate) use stats::{Counters, Stats};
pub(crate) use step::{Step, find_module};
pub(crate) use strategy::Strategy;
pub(crate) use visits::Visits;

use crate::actions::{Hashes, Turns};
use crate::config::Setting;
use crate::fault::{Fault, Outcome, exit};
use crate::pinning::{Draft, Pinning};
use crate::playbook::{Play, Playbook};
use crate::report::{Event, Reporter, Screen};
use crate::transport::Connections;
use crate::vars::{FactCache, PlayVars, Update, Variables, World};

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) check: bool,
    pub(crate) password: Option<String>,
    pub(crate) become_password: Option<String>,
    pub(crate) start_at_task: Option<String>,
    pub(crate) step: bool,
    /// Tags, `--start-at-task` or `--step` leave tasks out.
    pub(crate) is_partial: bool,
    pub(crate) flush_cache: bool,
    pub(crate) exit_on_change: bool,
    /// Every result is printed whole.
    pub(crate) shows_values: bool,
    pub(crate) pinning: Option<Pinning>,
    /// The owners in a cluster whose objects the run may change.
    pub(crate) take_over: Vec<String>,
}

/// What every job can reach.
pub(crate) struct Shared {
    pub(crate) options: Options,
    pub(crate) connections: Connections,
    pub(crate) hashes: Hashes,
    pub(crate) turns: Turns,
    pub(crate) ahead: ahead::Ahead,
    pub(crate) visits: Visits,
    pub(crate) reporter: Box<dyn Reporter>,
    pub(crate) screen: Arc<Screen>,
}

pub(crate) struct Run {
    shared: Arc<Shared>,
    hosts: Hosts,
    world: Arc<World>,
    fact_cache: Option<FactCache>,
    stats: Stats,
    failed: HashSet<Name>,
    unreachable: HashSet<Name>,
    /// What `add_host` and `group_by` did, to be done again after `refresh_inventory`.
    inventory_changes: Vec<(Name, Effect)>,
    /// `--start-at-task`, until that task is reached.
    waiting_for: Option<String>,
    /// `--step`, until the user says to go on.
    stepping: bool,
    drafts: IndexMap<Name, Draft>,
    /// Those of all the run's plays.
    stages: Vec<Stage>,
}

impl Run {
    pub(crate) fn new(shared: Shared, hosts: Hosts, mut world: World) -> Outcome<Self> {
        let fact_cache = FactCache::configured(&world.project.config)?;
        if let Some(cache) = &fact_cache {
            for host in world.inventory().host_names().cloned().chain(["localhost".into()]).collect::<Vec<_>>() {
                if shared.options.flush_cache {
                    cache.forget(&host);
                } else if let Some(facts) = cache.read(&host) {
                    world.update(&host, &Update::Cacheable(Arc::new(facts)));
                }
            }
        }
        let (waiting_for, stepping) = (shared.options.start_at_task.clone(), shared.options.step);
        let (shared, world, stats) = (Arc::new(shared), Arc::new(world), Stats::default());
        Ok(Self {
            shared,
            hosts,
            world,
            fact_cache,
            stats,
            failed: HashSet::new(),
            unreachable: HashSet::new(),
            inventory_changes: Vec::new(),
            waiting_for,
            stepping,
            drafts: IndexMap::new(),
            stages: Vec::new(),
        })
    }

    /// Runs each playbook until one has failures, and returns the exit status.
    pub(crate) async fn playbooks(&mut self, playbooks: &[Playbook]) -> Outcome<u8> {
        let plays = playbooks.iter().flat_map(|playbook| playbook.plays.iter().map(move |play| (playbook, play)));
        self.stages = plays.map(|(playbook, play)| Stage::of(playbook, play)).collect();
        for (index, playbook) in playbooks.iter().enumerate() {
            let (mut aborted, mut is_cut) = (false, false);
            for play in &playbook.plays {
                let ending = self.play(play, Stage::of(playbook, play)).await?;
                aborted = ending == Some(Ending::Abort);
                is_cut = aborted || ending == Some(Ending::NoHostsLeft);
                if is_cut {
                    break;
                }
            }
            let is_last = index + 1 == playbooks.len();
            if is_last || aborted || !self.failed.is_empty() || !self.unreachable.is_empty() {
                self.drop_stale_debts().await;
                self.shared.visits.finish(&self.shared, None).await;
                self.pin(playbooks, is_cut || !is_last).await;
            }
            self.shared.reporter.report(&Event::Recap { stats: &self.stats });
            let status = match () {
                () if !self.unreachable.is_empty() && !aborted => exit::HOSTS_UNREACHABLE,
                () if !self.failed.is_empty() || aborted => exit::HOSTS_FAILED,
                () => continue,
            };
            self.write_retry_file(playbook);
            return Ok(status);
        }
        if let Some(name) = &self.waiting_for {
            let warning = hostwright_lang::Error::new(format!("no task is named '{name}', so none was run"));
            self.shared.screen.warn(&warning.hint("--start-at-task cannot see into an include"));
        }
        let has_changed = self.stats.hosts.values().any(|counters| counters.changed > 0);
        Ok(if has_changed && self.shared.options.exit_on_change { exit::CHANGED } else { exit::OK })
    }

    async fn play(&mut self, play: &Play, stage: Stage) -> Outcome<Option<Ending>> {
        self.hosts.move_to(Arc::make_mut(&mut self.world), &play.vars.folder);
        let mut vars = play.vars.clone();
        let answers = prompt::ask_all(play, &self.play_scope(play, &vars)?, &self.world.project, &self.shared.screen)?;
        vars.own.push(Arc::new(answers));
        let scope = self.play_scope(play, &vars)?;
        let all = self.hosts.of_play(&self.world, play, &scope)?;
        let title = play_title(&self.world.project, play, &scope);
        connection::hide_passwords(&*scope, &self.shared.screen);
        for host in &all {
            // This also reads the host's variable files, so that a broken one stops the play before any task.
            let variables = Variables::for_host(&self.world, host);
            let variables = variables.map_err(|error| Fault { error, status: exit::INVALID })?;
            connection::hide_passwords(&variables, &self.shared.screen);
        }
        Arc::make_mut(&mut vars.magic).insert("ansible_play_name", title.as_str());

        if all.is_empty() {
            self.shared.reporter.report(&Event::Play { title: &title });
            self.shared.reporter.report(&Event::NoHostsMatched);
        }
        let sizes = selection::batch_sizes(&self.world.project, play, &scope, all.len())?;
        let stage = Stage { serial: sizes.iter().copied().flatten().min(), ..stage };
        for hosts in selection::batches(&sizes, &all) {
            self.shared.reporter.report(&Event::Play { title: &title });
            let lost_before = self.failed.len() + self.unreachable.len();
            let ending = Batch::new(self, play, (vars.clone(), stage.clone()), &scope, hosts)?.run().await?;
            if ending.is_some_and(|ending| ending != Ending::Batch) {
                return Ok(ending);
            }
            if (self.failed.len() + self.unreachable.len()).checked_sub(lost_before) == Some(hosts.len()) {
                return Ok(Some(Ending::NoHostsLeft));
            }
        }
        Ok(None)
    }

    fn play_scope(&self, play: &Play, vars: &PlayVars) -> Outcome<Arc<dyn Scope>> {
        Ok(Variables::for_play(&self.world, vars, &play.context)?.into_scope())
    }

    fn learn(&mut self, host: &Name, update: &Update) {
        Arc::make_mut(&mut self.world).update(host, update);
        let Some(cache) = &self.fact_cache else { return };
        match update {
            Update::ClearFacts => cache.forget(host),
            Update::Facts(_) | Update::Cacheable(_) => {
                if let Err(error) = cache.write(host, Value::Map(self.world.host(host).facts)) {
                    self.shared
                        .screen
                        .warn(&hostwright_lang::Error::new(format!("cannot write the fact cache: {error}")));
                }
            }
            Update::Included(_) | Update::Set(_) | Update::Depends { .. } => {}
        }
    }

    fn write_retry_file(&self, playbook: &Playbook) {
        let config = &self.world.project.config;
        if !config.flag(Setting::RetryFilesEnabled) {
            return;
        }
        let folder =
            config.path(Setting::RetryFilesSavePath).unwrap_or_else(|| crate::paths::folder_of(&playbook.path));
        let path = folder.join(playbook.path.with_extension("retry").file_name().unwrap_or_default());
        let hosts: std::collections::BTreeSet<String> =
            self.failed.union(&self.unreachable).map(|host| format!("{host}\n")).collect();
        if let Err(error) =
            std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&path, String::from_iter(hosts)))
        {
            self.shared.screen.warn(&hostwright_lang::Error::new(format!("cannot write {}: {error}", path.display())));
        }
    }
}
