//! Takes a run through its playbooks, their plays, and each play's batches.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use hostwright_common::config::Setting;
use hostwright_common::fault::{Fault, Outcome, exit};
use hostwright_inventory::Name;
use hostwright_lang::{Scope, Value};
use hostwright_playbook::readable::{Opaque, Readable};
use hostwright_playbook::vars::{FactCache, PlayVars, Update, Variables, World};
use hostwright_playbook::{Play, Playbook};
use tracing::Instrument;

use crate::action::Actions;
use crate::batch::{Batch, Ending};
use crate::event::Event;
use crate::hook::Hook;
use crate::play_hosts::PlayHosts;
use crate::result::Directive;
use crate::selection::{Hosts, play_title};
use crate::shared::Shared;
use crate::stage::Stage;
use crate::stats::Stats;
use crate::{connection, prompt, selection};

pub struct Run {
    pub(crate) shared: Arc<Shared>,
    pub(crate) actions: Arc<Actions>,
    pub(crate) hook: Option<Arc<dyn Hook>>,
    pub(crate) hosts: Hosts,
    pub(crate) world: Arc<World>,
    fact_cache: Option<FactCache>,
    pub(crate) stats: Stats,
    pub(crate) failed: HashSet<Name>,
    pub(crate) unreachable: HashSet<Name>,
    /// The hosts that `--undo-on-failure` has dealt with, and whether it got to its end there.
    pub(crate) undone: HashMap<Name, bool>,
    /// What `add_host` and `group_by` did, to be done again after `refresh_inventory`.
    pub(crate) inventory_changes: Vec<(Name, Directive)>,
    /// `--start-at-task`, until that task is reached.
    pub(crate) waiting_for: Option<String>,
    /// `--step`, until the user says to go on.
    pub(crate) stepping: bool,
    /// Those of all the run's plays.
    pub(crate) stages: Vec<Stage>,
    plays_begun: usize,
}

impl Run {
    pub fn new(
        shared: Shared,
        actions: Actions,
        hook: Option<Arc<dyn Hook>>,
        hosts: Hosts,
        mut world: World,
    ) -> Outcome<Self> {
        let fact_cache = FactCache::configured(&world.project.config)?;
        if let Some(cache) = &fact_cache {
            for host in world.inventory().host_names().cloned().chain(["localhost".into()]).collect::<Vec<_>>() {
                if world.project.config.flag(Setting::FlushCache) {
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
            actions: Arc::new(actions),
            hook,
            hosts,
            world,
            fact_cache,
            stats,
            failed: HashSet::new(),
            unreachable: HashSet::new(),
            undone: HashMap::new(),
            inventory_changes: Vec::new(),
            waiting_for,
            stepping,
            stages: Vec::new(),
            plays_begun: 0,
        })
    }

    /// Runs each playbook until one has failures, and returns the exit status.
    pub fn playbooks<'a>(&'a mut self, playbooks: &'a [Playbook]) -> LocalBoxFuture<'a, Outcome<u8>> {
        Box::pin(async move {
            if self.shared.options.pins {
                self.shared.start_finding_origin();
            }
            describe_modules_early(playbooks);
            let status = self.each_playbook(playbooks).await;
            self.close_records().await;
            status
        })
    }

    async fn each_playbook(&mut self, playbooks: &[Playbook]) -> Outcome<u8> {
        self.stages = playbooks.iter().flat_map(Stage::all_of).collect();
        let mut stages = self.stages.clone().into_iter();
        for (index, playbook) in playbooks.iter().enumerate() {
            let own_stages = Vec::from_iter(stages.by_ref().take(playbook.plays.len()));
            let (mut aborted, mut is_cut) = (false, false);
            for (play, stage) in playbook.plays.iter().zip(own_stages) {
                let ending = self.play(play, stage, playbooks).await?;
                aborted = ending == Some(Ending::Abort);
                is_cut = aborted || ending == Some(Ending::NoHostsLeft);
                if is_cut {
                    break;
                }
            }
            let is_last = index + 1 == playbooks.len();
            if is_last || aborted || !self.failed.is_empty() || !self.unreachable.is_empty() {
                self.drop_stale_debts().await;
                let intention = self.hook.as_ref().map(|hook| hook.intention());
                self.shared.enrolled.finish(&self.shared, intention, None).await;
                self.end_with_hook(playbooks, is_cut || !is_last).await;
                self.undo_failures(Vec::from_iter(self.stats.hosts.keys().cloned())).await;
            }
            self.shared.reporter.report(&Event::Recap { stats: &self.stats });
            let status = if !self.unreachable.is_empty() && !aborted {
                exit::HOSTS_UNREACHABLE
            } else if !self.failed.is_empty() || aborted {
                exit::HOSTS_FAILED
            } else {
                continue;
            };
            self.write_retry_file(playbook);
            return Ok(status);
        }
        if let Some(name) = &self.waiting_for {
            let warning = hostwright_lang::Error::new(format!("no task is named '{name}', so none was run"));
            self.shared.screen.warn(&warning.hint("--start-at-task cannot see into an include"));
        }
        let has_changed = self.stats.has_lasting_change();
        Ok(if has_changed && self.shared.options.exit_on_change { exit::CHANGED } else { exit::OK })
    }

    async fn play(&mut self, play: &Play, stage: Stage, playbooks: &[Playbook]) -> Outcome<Option<Ending>> {
        self.hosts.move_to(Arc::make_mut(&mut self.world), &play.vars.folder);
        let mut vars = play.vars.clone();
        let scope = self.play_scope(play, &vars)?;
        let ask = || prompt::ask_all(play, &scope, &self.world.project, &self.shared.screen);
        vars.own.push(self.shared.options.answers.of_play(self.plays_begun, ask)?);
        self.plays_begun += 1;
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
        if self.plays_begun == 1 {
            self.find_readable(playbooks, &all);
        }
        Arc::make_mut(&mut vars.magic).insert("ansible_play_name", title.as_str());

        if all.is_empty() {
            self.shared.reporter.report(&Event::Play { title: &title });
            self.shared.reporter.report(&Event::NoHostsMatched);
        }
        let sizes = selection::batch_sizes(&self.world.project, play, &scope, all.len())?;
        let stage = Stage { serial: sizes.iter().copied().flatten().min(), ..stage };
        vars.pattern = selection::pattern_of(&self.world.project, play, &scope)?.into();
        let mut play_hosts = PlayHosts::select(self, &vars.pattern, |host| self.is_sound(host))?;
        if stage.serial.is_some_and(|size| size < all.len()) {
            play_hosts.keep_replay(self, &vars.pattern);
        }
        let mut batches = selection::batches(&sizes, &all).into_iter().peekable();
        while let Some(hosts) = batches.next() {
            let stage =
                Stage { next_batch: batches.peek().map_or_else(Vec::new, |next| next.to_vec()), ..stage.clone() };
            self.shared.reporter.report(&Event::Play { title: &title });
            let lost_before = self.failed.len() + self.unreachable.len();
            let span = tracing::info_span!("play", name = %title);
            tracing::debug!(parent: &span, hosts = hosts.len(), "starting a batch");
            let batch = Batch::new(self, play, (vars.clone(), stage), &scope, (hosts, &mut play_hosts))?;
            let ending = batch.run().instrument(span).await?;
            if ending.is_some_and(|ending| ending != Ending::Batch) {
                return Ok(ending);
            }
            if (self.failed.len() + self.unreachable.len()).checked_sub(lost_before) == Some(hosts.len()) {
                return Ok(Some(Ending::NoHostsLeft));
            }
        }
        Ok(None)
    }

    /// Unless values are shown or kept, which is a way of reading them all.
    fn find_readable(&self, playbooks: &[Playbook], hosts: &[Name]) {
        let options = &self.shared.options;
        let is_shown = options.shows_values || self.world.project.config.number(Setting::Verbosity) > Some(0);
        if is_shown || self.fact_cache.is_some() || self.hook.is_some() || options.gate.is_some() {
            return;
        }
        let plays = Vec::from_iter(playbooks.iter().flat_map(|playbook| &playbook.plays));
        match Readable::of(&self.world, &plays, hosts) {
            Ok(readable) => drop(self.shared.readable.set(readable)),
            Err(Opaque(cause)) => tracing::debug!("hosts get every value, because of {cause}"),
        }
    }

    /// Whether a host has neither failed nor been unreachable.
    pub(crate) fn is_sound(&self, host: &Name) -> bool {
        !self.failed.contains(host) && !self.unreachable.contains(host)
    }

    fn play_scope(&self, play: &Play, vars: &PlayVars) -> Outcome<Arc<dyn Scope>> {
        Ok(Variables::for_play(&self.world, vars, &play.context)?.into_scope())
    }

    pub(crate) fn learn(&mut self, host: &Name, update: &Update) {
        Arc::make_mut(&mut self.world).update(host, update);
        let Some(cache) = &self.fact_cache else { return };
        match update {
            Update::ClearFacts => cache.forget(host),
            Update::Facts(_) | Update::Returned { .. } | Update::Cacheable(_) => {
                if let Err(error) = cache.write(host, Value::Map(self.world.host(host).facts)) {
                    self.shared
                        .screen
                        .warn(&hostwright_lang::Error::new(format!("cannot write the fact cache: {error}")));
                }
            }
            Update::Included(_)
            | Update::Set(_)
            | Update::Depends { .. }
            | Update::Unforeseen { .. }
            | Update::Varying { .. } => {}
        }
    }

    fn write_retry_file(&self, playbook: &Playbook) {
        let config = &self.world.project.config;
        if !config.flag(Setting::RetryFilesEnabled) {
            return;
        }
        let folder = config
            .path(Setting::RetryFilesSavePath)
            .unwrap_or_else(|| hostwright_common::paths::folder_of(&playbook.path));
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

/// Reads the descriptors of the playbooks' modules while the first connections are being made.
fn describe_modules_early(playbooks: &[Playbook]) {
    let tasks = playbooks.iter().flat_map(|playbook| &playbook.plays).flat_map(|play| play.written.iter());
    let modules = Vec::from_iter(tasks.filter_map(|task| task.module()));
    tokio::task::spawn_blocking(move || modules.into_iter().for_each(hostwright_catalog::Module::read_descriptors));
}
